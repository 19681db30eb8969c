"""scikit-learn estimators: the same methods, run exactly on one array in this process."""
