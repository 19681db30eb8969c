"""Reading a site's table for a study.

A table is read in two steps. `forms.settle` examines the source, with no study, and records its form: the kind of
file, encoding, separator, header, sheet and decimal mark. `reading.read` then follows that form and detects nothing.

The coordinator chooses the study and can time the read, so reading keeps three rules:

- A cell's value depends on that cell, the form, and the study's declaration for its column.
- A fault of the source is raised for every study alike. What only some study would trip over is a missing value.
- The same steps run whether or not any cell is odd, so one row adds only its own share of the time.

    formats ▶ cells ▶ numbers, levels ▶ batches ▶ reading
"""
