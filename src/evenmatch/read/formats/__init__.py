"""Internal: from the bytes of a file to a table, whatever the table holds.

A *container* (`container.py`) is one file or data frame, in one of the formats that the other modules here read. An
`InputTable` (`table.py`) joins one or more containers, and hands out their rows as `Batch` objects (`batch.py`), which
turn cells into text, numbers and dates and name the file and line of any cell that is at fault.
"""
