"""Show that a change to the code changes no output.

    python -m scripts.same_outputs REVISION [FOLDER ...]

The commands are run twice, with the source of a git revision and with the source in this checkout, and everything
that they print or write is compared. The cases are the demo, the examples, the stored results, each kind of
simulation, some questions to `size`, and every folder of input files that is named.
The status is 1 if anything differs.
"""

import argparse
import difflib
import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from datetime import UTC, datetime
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
USUAL_FORMATS = "html,xlsx"
EVERY_FORMAT = "html,xlsx,csv,tex,svg,docx,pdf"
SIMULATIONS = ("comparisons", "group_thresholds", "searches", "transactions", "embeddings", "gate", "attempts")
SIZE_QUESTIONS = (
    "--metric fnmr --baseline 0.03 --ratio 2 --trials-per-subject 5",
    "--metric fmr --baseline 0.001 --subjects 200 --groups 4 --json",
    "--metric fnmr --baseline 0.02 --limit 2 --cost-per-subject 40 --no-shows 0.1",
    "--metric ftar --benchmark 0.02 --difference 0.02",
    "--metric mated_score --baseline 0.7 --sd 0.1 --budget 20000 --cost-per-subject 50 --curve curve.svg",
)
SHOWN_LINES = 12


class Recorder:
    """Runs commands in the working folder, and keeps what they print and write, as text, in `record`."""

    def __init__(self, record: Path, numbers_only: bool) -> None:
        self.record = record
        self.numbers_only = numbers_only

    def run(self, step: str, *arguments: str, writes: str | None = None) -> bool:
        """Run one command, and return whether it succeeded. `writes` is the file or folder that it makes."""
        from click.testing import CliRunner

        from evenmatch.cli import main

        outcome = CliRunner().invoke(main, arguments, catch_exceptions=False)
        printed = f"$ evenmatch {' '.join(arguments)}\nstatus {outcome.exit_code}\n{outcome.output}"
        self._keep(f"{step}.terminal", printed)
        if writes is not None:
            for path in [Path(writes), *sorted(Path(writes).rglob("*"))]:
                # Hidden files are bookkeeping, and hold the times at which others were written.
                if path.is_file() and not path.name.startswith("."):
                    self._keep(f"{step}/{path}", text_of(path))
        return outcome.exit_code == 0

    def deliver(self, step: str, *arguments: str, formats: str = USUAL_FORMATS) -> bool:
        """Run a command that writes results and reports to a folder named after the step."""
        if self.numbers_only:
            formats = "json"
        return self.run(step, *arguments, "--out", step, "--format", formats, writes=step)

    def every_edition(self, step: str, *arguments: str, formats: str = USUAL_FORMATS) -> None:
        """Run a command that reports, and then render the brief and the public edition from its stored result."""
        if self.deliver(step, *arguments, formats=formats):
            self.deliver(f"{step}-public", "report", step, "--public", formats=formats)
            self.deliver(f"{step}-brief", "report", step, "--brief", formats="html")

    def _keep(self, name: str, text: str) -> None:
        """Record one output, without the time and the folder of the run."""
        today = datetime.now(UTC).date().isoformat()
        text = re.sub(today + r"[T ,]+\d\d:\d\d(:\d\d)?", "NOW", text).replace(str(Path.cwd()), "HERE")
        # A report's own script is code and not text, and the tests try it in a browser.
        text = re.sub(r"<script>.*?</script>|script-src 'sha256-[^']*'", "SCRIPT", text, flags=re.DOTALL)
        path = self.record / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def text_of(path: Path) -> str:
    """Return all of a text file, the XML inside a Word or Excel file, or the words on a PDF's pages."""
    if path.suffix in (".docx", ".xlsx"):
        with zipfile.ZipFile(path) as archive:
            parts = [name for name in archive.namelist() if name.endswith(".xml")]
            return "\n".join(archive.read(name).decode().replace("><", ">\n<") for name in parts)
    if path.suffix == ".pdf":
        from pypdf import PdfReader

        return "\n".join(page.extract_text() for page in PdfReader(path).pages)
    return path.read_text(encoding="utf-8", errors="backslashreplace")


def run_demo(recorder: Recorder) -> None:
    recorder.run("demo", "demo", "--out", "demo", writes="demo")
    recorder.every_edition("evaluated", "evaluate", "demo/plan.toml", formats=EVERY_FORMAT)
    recorder.deliver("checked", "check", "demo/plan.toml")


def run_simulation(kind: str, recorder: Recorder) -> None:
    systems = "2" if kind == "comparisons" else "1"
    recorder.run("data", "simulate", kind, "--subjects", "300", "--systems", systems, "--out", "data", writes="data")
    recorder.every_edition("evaluated", "evaluate", "data/plan.toml")


def run_size(recorder: Recorder) -> None:
    for number, question in enumerate(SIZE_QUESTIONS):
        recorder.run(f"size-{number}", "size", *question.split(), writes="curve.svg")


def run_folder(folder: Path, recorder: Recorder) -> None:
    """Run the folder's plans, draft plans from its data files and run those, and render its stored result."""
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    plans = sorted(path.name for path in folder.glob("*.toml"))
    not_data = (".toml", ".py", ".png")
    files = sorted(path.name for path in folder.iterdir() if path.suffix not in not_data)
    files = [name for name in files if name not in ("README.md", "results.json", "__pycache__")]

    for plan in plans:
        recorder.every_edition(f"evaluated-{Path(plan).stem}", "evaluate", plan)
        recorder.deliver(f"checked-{Path(plan).stem}", "check", plan, formats="json")
    if Path("results.json").exists():
        recorder.every_edition("stored", "report", "results.json")

    selections = [files] if plans else list(selections_of(files))
    for number, selection in enumerate(selections):
        draft = f"draft-{number}.toml"
        if recorder.run(f"init-{number}", "init", *selection, "--out", draft, writes=draft):
            recorder.deliver(f"evaluated-draft-{number}", "evaluate", draft, formats="json" if plans else "html")
    if not plans:
        for number, name in enumerate(files):
            recorder.deliver(f"compared-{number}", "compare", name, "--aggregate")


def selections_of(files: list[str]) -> Iterator[list[str]]:
    """Yield all the files, and then smaller sets of them, since a folder may hold the same data in several forms."""
    yield files
    people = [name for name in files if name in ("subjects.csv", "samples.csv")]
    others = [name for name in files if name not in people]
    if len(others) < 2:
        return
    for name in others:
        yield [name, *people]
    if 2 < len(others) <= 4:
        for left_out in others:
            yield [name for name in files if name != left_out]


def cases(folders: list[Path]) -> dict[str, Callable[[Recorder], None]]:
    """Return each case's name, and the function that runs it in an empty working folder."""
    by_name: dict[str, Callable[[Recorder], None]] = {"demo": run_demo, "size": run_size}
    for kind in SIMULATIONS:
        by_name[f"simulated-{kind}"] = partial(run_simulation, kind)
    examples = [CHECKOUT / "examples" / "watchlist", CHECKOUT / "examples" / "many-systems"]
    stored = sorted(path.parent for path in CHECKOUT.glob("tests/compatibility/*/results.json"))
    for folder in [*examples, *stored, *folders]:
        if folder.is_dir():
            by_name[folder.name] = partial(run_folder, folder.resolve())
    return by_name


def record_cases(options: argparse.Namespace, names: list[str]) -> None:
    """Run the named cases with the evenmatch that this process imports."""
    if hasattr(os, "sched_setaffinity"):
        # With several threads, the last digit of a sum of scores depends on which thread read which file.
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, {cores[os.getpid() % len(cores)]})
    import evenmatch.tally.kernel  # noqa: F401  # Compiled now, so that no case prints the notice of it.

    runners = cases(options.folders)
    for name in names:
        record = options.record / name
        shutil.rmtree(record, ignore_errors=True)
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, name).mkdir()
            with chdir(Path(scratch, name)):
                runners[name](Recorder(record, options.numbers_only))


def record_with(source: Path, record: Path) -> None:
    """Run this script again, in a process that imports evenmatch from `source`, to record the cases."""
    command = [sys.executable, __file__, *sys.argv[1:], "--record", str(record)]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(source)}, check=True)


def export_source(revision: str, folder: Path) -> Path:
    """Write a revision's source into `folder`, and return the place to import it from."""
    archive = subprocess.run(["git", "archive", revision, "src"], cwd=CHECKOUT, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    return folder / "src"


def count_differences(old: Path, new: Path, names: list[str]) -> int:
    """Print the start of each difference between two records, and return how many files differ."""
    files = set()
    for record in (old, new):
        for name in names:
            files.update(path.relative_to(record) for path in (record / name).rglob("*") if path.is_file())
    different = 0
    for file in sorted(files):
        before, after = lines_of(old / file), lines_of(new / file)
        if before != after:
            different += 1
            print(f"{file} differs:")
            for line in list(difflib.unified_diff(before, after, n=0, lineterm=""))[2:SHOWN_LINES]:
                print(f"    {line[:300]}")
    print(f"{len(names)} cases, {len(files)} outputs: {different} differ.")
    return different


def lines_of(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").splitlines() if path.exists() else ["(not written)"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("revision")
    parser.add_argument("folders", nargs="*", type=Path, metavar="folder")
    parser.add_argument("--only", action="append", metavar="PATTERN", help="run the cases whose names match")
    parser.add_argument("--numbers-only", action="store_true", help="render no reports")
    parser.add_argument("--record", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()

    patterns = options.only or ["*"]
    names = [name for name in cases(options.folders) if any(fnmatch(name, pattern) for pattern in patterns)]
    if not names:
        parser.error("no case has such a name")
    if options.record:
        record_cases(options, names)
        return
    with tempfile.TemporaryDirectory() as scratch:
        old, new = Path(scratch, "old"), Path(scratch, "new")
        record_with(export_source(options.revision, Path(scratch)), old)
        record_with(CHECKOUT / "src", new)
        sys.exit(1 if count_differences(old, new, names) else 0)


if __name__ == "__main__":
    main()
