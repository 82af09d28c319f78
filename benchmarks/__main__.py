import argparse

from benchmarks.jobs import JOBS
from benchmarks.measure import Unavailable
from benchmarks.page import PAGE, with_table

parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Data are kept in .bench (about 12 GB).")
parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(JOBS)}; default: all")
parser.add_argument("--write", action="store_true", help=f"put the tables in {PAGE.name}")
arguments = parser.parse_args()
if unknown := set(arguments.jobs) - set(JOBS):
    parser.error(f"no such job: {', '.join(unknown)}")

for name in arguments.jobs or JOBS:
    try:
        table = "\n".join(JOBS[name]())
    except Unavailable as reason:
        print(f"\n{name}\nSkipped: {reason}", flush=True)
        continue
    print(f"\n{name}\n{table}", flush=True)
    if arguments.write:
        PAGE.write_text(with_table(PAGE.read_text(encoding="utf-8"), name, table), encoding="utf-8")
