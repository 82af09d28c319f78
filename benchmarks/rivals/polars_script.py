"""Point estimates with Polars' streaming engine: one pass for the threshold, one for the counts."""

import json
import sys

import polars as pl

scan = pl.scan_parquet if sys.argv[1].endswith(".parquet") else pl.scan_csv
trials = scan(sys.argv[1]).with_columns(mated=pl.col("probe_subject") == pl.col("reference_subject"))
subjects = scan(sys.argv[2])

rows = scan(sys.argv[1]).select(pl.len()).collect().item()
non_mated = trials.filter(~pl.col("mated")).select("score")
count, top = pl.collect_all(
    [non_mated.select(pl.len()), non_mated.top_k(rows // 1000 + 1, by="score")], engine="streaming"
)
tail = top["score"].sort(descending=True)
threshold = tail.filter(tail > tail[count.item() // 1000]).min()

cells = (
    trials.join(subjects, left_on="probe_subject", right_on="subject")
    .join(subjects, left_on="reference_subject", right_on="subject", suffix="_reference")
    .group_by("sex", "region", "sex_reference", "region_reference", "mated")
    .agg(trials=pl.len(), errors=((pl.col("score") >= threshold) != pl.col("mated")).sum())
    .collect(engine="streaming")
)
counts = {}
for columns in (["sex"], ["region"], ["sex", "region"]):
    within = cells.filter(pl.col(column) == pl.col(f"{column}_reference") for column in columns)
    sums = within.group_by(pl.concat_str(columns, separator="+"), "mated").agg(pl.sum("trials", "errors"))
    for group, _, n, errors in sums.sort("mated", descending=True).rows():
        counts.setdefault(group, []).extend((n, errors))
print(json.dumps({"threshold": threshold, "counts": counts}))
