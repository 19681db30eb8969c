"""A published result as a page and files. It renders the sections that a task lists, and knows no task."""
