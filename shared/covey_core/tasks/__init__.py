"""What a study can ask for, a folder each."""
