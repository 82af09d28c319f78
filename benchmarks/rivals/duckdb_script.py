"""Point estimates with DuckDB."""

import json
import sys

import duckdb

duckdb.sql("set enable_progress_bar = false")
read = duckdb.read_parquet if sys.argv[1].endswith(".parquet") else duckdb.read_csv
read(sys.argv[1]).create_view("trials")
read(sys.argv[2]).create_view("subjects")

non_mated = "from trials where probe_subject <> reference_subject"
[(count,)] = duckdb.sql(f"select count(*) {non_mated}").fetchall()
[(threshold,)] = duckdb.sql(f"""
    with tail as materialized (select score {non_mated} order by score desc limit {count // 1000 + 1})
    select min(score) from tail where score > (select min(score) from tail)
""").fetchall()
duckdb.execute(
    """
    create table cells as
    select p.sex, p.region, p.sex = r.sex as same_sex, p.region = r.region as same_region,
        probe_subject = reference_subject as mated, count(*) as trials,
        count_if((score >= ?) <> (probe_subject = reference_subject)) as errors
    from trials join subjects p on probe_subject = p.subject join subjects r on reference_subject = r.subject
    group by all
    """,
    [threshold],
)
counts = {}
for name, same in (
    ("sex", "same_sex"),
    ("region", "same_region"),
    ("sex || '+' || region", "same_sex and same_region"),
):
    query = f"select {name}, mated, sum(trials), sum(errors) from cells where {same} group by all order by mated desc"
    for group, _, n, errors in duckdb.sql(query).fetchall():
        counts.setdefault(group, []).extend((int(n), int(errors)))
print(json.dumps({"threshold": threshold, "counts": counts}))
