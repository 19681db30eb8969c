"""What a study says about a table's columns, and how those become numbers."""
