"""The floor: Polars reads the three columns, and does nothing with them."""

import sys

import polars as pl

scan = pl.scan_parquet if sys.argv[1].endswith(".parquet") else pl.scan_csv
print(sum(map(len, scan(sys.argv[1]).select("probe_subject", "reference_subject", "score").collect_batches())))
