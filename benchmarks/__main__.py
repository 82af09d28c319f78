import argparse
from pathlib import Path

import evenmatch
from benchmarks.data import warm_up
from benchmarks.jobs import JOBS, OTHER_JOBS
from benchmarks.measure import Unavailable
from benchmarks.page import PAGE, with_table

every_job = JOBS | OTHER_JOBS
parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Data are kept in .bench (about 8 GB).")
parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(every_job)}; default: all but `release`")
parser.add_argument("--write", action="store_true", help=f"put the tables in {PAGE.name}")
arguments = parser.parse_args()
if unknown := set(arguments.jobs) - set(every_job):
    parser.error(f"no such job: {', '.join(unknown)}")

warm_up(Path(evenmatch.__file__).parents[1])
for name in arguments.jobs or JOBS:
    try:
        table = "\n".join(every_job[name]())
    except Unavailable as reason:
        print(f"\n{name}\nSkipped: {reason}", flush=True)
        continue
    print(f"\n{name}\n{table}", flush=True)
    if arguments.write and name in JOBS:
        PAGE.write_text(with_table(PAGE.read_text(encoding="utf-8"), name, table), encoding="utf-8")
