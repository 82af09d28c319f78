"""Point estimates with Polars' streaming engine: one pass for the threshold, one for the counts."""

import json
import sys

import polars as pl

scan = pl.scan_parquet if sys.argv[1].endswith(".parquet") else pl.scan_csv
mated = pl.col("probe_subject") == pl.col("reference_subject")
subjects = scan(sys.argv[2]).collect()

rows = scan(sys.argv[1]).select(pl.len()).collect().item()
non_mated = scan(sys.argv[1]).filter(~mated).select("score")
count, top = pl.collect_all(
    [non_mated.select(pl.len()), non_mated.top_k(rows // 1000 + 1, by="score")], engine="streaming"
)
tail = top["score"].sort(descending=True)
threshold = tail.filter(tail > tail[count.item() // 1000]).min()

# Numbering the ids and gathering each one's group was faster than two joins.
groups = subjects.select("sex", "region").unique().with_row_index("group")
group_of = pl.lit(subjects.join(groups, on=["sex", "region"], maintain_order="left")["group"])
cells = (
    scan(sys.argv[1])
    .with_columns(pl.col("probe_subject", "reference_subject").cast(pl.Enum(subjects["subject"])).to_physical())
    .with_columns(mated=mated)
    .group_by(
        "mated", group=group_of.gather(pl.col("probe_subject")), other=group_of.gather(pl.col("reference_subject"))
    )
    .agg(trials=pl.len(), errors=((pl.col("score") >= threshold) != pl.col("mated")).sum())
    .collect(engine="streaming")
    .join(groups, on="group")
    .join(groups, left_on="other", right_on="group", suffix="_reference")
)
counts = {}
for columns in (["sex"], ["region"], ["sex", "region"]):
    within = cells.filter(pl.col(column) == pl.col(f"{column}_reference") for column in columns)
    sums = within.group_by(pl.concat_str(columns, separator="+"), "mated").agg(pl.sum("trials", "errors"))
    for group, _, n, errors in sums.sort("mated", descending=True).rows():
        counts.setdefault(group, []).extend((n, errors))
print(json.dumps({"threshold": threshold, "counts": counts}))
