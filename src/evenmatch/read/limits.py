"""The sizes past which an input is refused."""

MAX_LINE_BYTES = 16_000_000
MAX_FILE_ROWS = 2**32 - 2
"""Of one Parquet or Arrow file. Polars counts rows in 32 bits."""
MAX_COLUMNS = 100_000
MAX_PREAMBLE_LINES = 1000
"""Lines above the header."""
MAX_WORKBOOK_BYTES = 500_000_000
"""Unpacked."""
MAX_SHEET_CELLS = 50_000_000
"""In the rectangle from the first cell to the last, which the workbook library holds whole."""
MAX_WHOLE_BYTES = 1_000_000_000
"""Unpacked, of a table that is held in memory."""
MAX_WHOLE_ROWS = 50_000_000
MAX_FACT_ROWS = 20_000_000
"""Of a table of comparisons whose distinct samples and capture conditions are counted."""
MAX_ARRAY_BYTES = 32_000_000_000
"""Unpacked, of a file of vectors that is held in memory."""
MAX_MARKDOWN_BYTES = 10_000_000
