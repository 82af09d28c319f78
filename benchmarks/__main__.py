import argparse
import re
from pathlib import Path

from benchmarks.jobs import JOBS

PAGE = Path("docs/performance.md")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Data are kept in .bench (about 12 GB).")
parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(JOBS)}; default: all")
parser.add_argument("--write", action="store_true", help=f"put the tables in {PAGE}")
arguments = parser.parse_args()
if unknown := set(arguments.jobs) - set(JOBS):
    parser.error(f"no such job: {', '.join(unknown)}")

for name in arguments.jobs or JOBS:
    table = "\n".join(JOBS[name]())
    print(f"\n{name}\n{table}", flush=True)
    if arguments.write:
        place = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
        PAGE.write_text(place.sub(table + "\n", PAGE.read_text(encoding="utf-8")), encoding="utf-8")
