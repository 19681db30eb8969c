"""What a study says, whichever task it names: its columns, its privacy and its sites."""
