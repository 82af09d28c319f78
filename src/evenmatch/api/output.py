"""What a command does with a result: write it, and say what it found."""

import sys
from collections.abc import Sequence
from pathlib import Path

from evenmatch.api.result import Result
from evenmatch.errors import printable
from evenmatch.report.render import check_formats as check_formats
from evenmatch.report.terminal import print_summary


def deliver(result: Result, out: Path, formats: Sequence[str], public: bool = False) -> None:
    shown = result.public() if public else result
    paths = shown.write(out, formats)
    print_summary(shown._results)
    names = [path.name for path in paths if path.suffix != ".csv"]
    if tables := len(paths) - len(names):
        names.append(f"{tables} CSV files")
    line = printable(f"Wrote {', '.join(names)} in {out}")
    print("\n" + line.encode(encoding := sys.stdout.encoding or "ascii", "backslashreplace").decode(encoding))
