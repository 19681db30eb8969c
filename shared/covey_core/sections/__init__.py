"""What a task's report is made of: tables, figures and sentences, in no particular file format."""
