"""Where the tasks come together: the study file, results' files, and the runner."""
