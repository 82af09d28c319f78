"""The main command as a user meets it: its outputs, its exit status, and what a fault leaves behind."""

import errno
import hashlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

import evenmatch
from evenmatch.api.provenance import BackgroundHashes
from evenmatch.cli import main
from evenmatch.plan.load import load_plan
from evenmatch.result.model import row_types
from evenmatch.tally.runner import LocalRunner
from tests.analysis.helpers import assert_same_tables, study

FLAGS = [
    "--scores",
    "scores.csv",
    "--subjects",
    "subjects.csv",
    "--by",
    "sex",
    "--by",
    "sex+site",
    "--target-fmr",
    "0.05",
]
PLAN = """format = 1
subjects.path = "subjects.csv"
variables.sex = {}
threshold.value = 1.5
systems.a.comparisons.path = "scores.csv"
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trials, subjects = study(0, people=60, rows=2000)
    trials.write_csv("scores.csv")
    subjects.write_csv("subjects.csv")
    Path("plan.toml").write_text(PLAN)
    return trials, subjects


def snapshot(folder="evenmatch-report"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_flags_paths_and_frames_agree(cli, files):
    run = cli("evaluate", *FLAGS)
    assert (run.exit_code, run.stderr) == (0, "")
    assert set(snapshot()) == {"results.json", "report.html"}
    stored = evenmatch.load("evenmatch-report/results.json")
    for convert in (pl.DataFrame.clone, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow):
        trials, subjects = map(convert, files)
        result = evenmatch.evaluate(scores=trials, subjects=subjects, by=["sex", "sex+site"], target_fmr=0.05)
        assert_same_tables(stored, result, ["thresholds", "rates", "differentials", "sweep", "ledger"])


@pytest.mark.parametrize("arguments", [FLAGS, ["plan.toml"]])
def test_the_recorded_command_repeats_the_run(cli, arguments):
    cli("evaluate", *arguments, "--skip", "sweep", "--format", "json")
    first = evenmatch.load("evenmatch-report")
    cli(*shlex.split(first.provenance["command"])[1:], "--format", "json", "--out", "again")
    assert_same_tables(first, evenmatch.load("again"))
    assert "sweep" not in evenmatch.load("again").tables


def test_results_are_strict_json_with_unique_keys(cli):
    cli("evaluate", *FLAGS, "--format", "json")
    data = json.loads(snapshot()["results.json"], parse_constant=pytest.fail)
    for name, kind in row_types().items():
        keys = [tuple(row[column] for column in kind.key) for row in data[name]]
        assert len(set(keys)) == len(keys), name


def test_decisions_without_scores(cli, files):
    files[0].select("probe_subject", "reference_subject", match=pl.col("score") >= 1.5).write_csv("decisions.csv")
    Path("decided.toml").write_text(
        PLAN.replace("scores.csv", "decisions.csv") + 'systems.a.comparisons.decision = "match"'
    )
    decided = evenmatch.evaluate("decided.toml")
    assert_same_tables(decided, evenmatch.evaluate("plan.toml"), ["rates", "cross_group"])
    assert not {"thresholds", "sweep", "scores"} & set(decided.tables)


def test_report_renders_beside_its_results_and_leaves_them(cli):
    cli("evaluate", "plan.toml", "--format", "json")
    before = snapshot()
    assert cli("report", "evenmatch-report/results.json").exit_code == 0
    assert snapshot().items() > before.items()
    assert cli("report", "evenmatch-report/results.json", "--public").exit_code == 2
    assert snapshot()["results.json"] == before["results.json"]


def test_strict_exits_with_3_after_writing(cli):
    run = cli("evaluate", "plan.toml", "--strict", "--format", "json")
    assert run.exit_code == 3 and "5.1-b" in run.stderr
    assert snapshot()


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("plan.toml", "scores.csv", "absent.csv", "absent.csv"),
        ("plan.toml", "threshold.value", "threshold.valeu", "Did you mean 'value'"),
        ("plan.toml", "threshold.value = 1.5", "", "no threshold"),
        ("plan.toml", "format = 1", "format = 2", "Upgrade"),
        ("plan.toml", "variables.sex", "variables.gender", "gender"),
        ("scores.csv", "score", "similarity", "'score'"),
        ("scores.csv", "s0003,", "nobody,", "nobody"),
        ("scores.csv", ",0.5", ",high", "line"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_earlier_output(cli, file, old, new, message):
    cli("evaluate", "plan.toml", "--format", "json")
    before = snapshot()
    Path(file).write_text(Path(file).read_text().replace(old, new))
    run = cli("evaluate", "plan.toml")
    assert run.exit_code == 2 and message in run.stderr
    assert snapshot() == before


@pytest.mark.parametrize(
    "arguments",
    [[], FLAGS[:-2], [*FLAGS, "--threshold", "1"], ["plan.toml", "--by", "sex"], ["plan.toml", "--format", "doc"],
     ["plan.toml", "--skip", "rates"], [*FLAGS[:-1], "2"], [*FLAGS[:-2], "--threshold", "nan"],
     ["plan.toml", "--out", "plan.toml"]],
)  # fmt: skip
def test_bad_usage_exits_with_2(cli, arguments):
    run = cli("evaluate", *arguments)
    assert run.exit_code == 2 and run.stderr


def test_distances_read_as_similarities(cli, files):
    files[0].with_columns(-pl.col("score")).write_csv("scores.csv")
    run = cli("evaluate", *FLAGS)
    assert run.exit_code == 2 and 'direction = "distance"' in run.stderr
    assert cli("evaluate", *FLAGS, "--direction", "similarity", "--format", "json").exit_code == 0
    assert evenmatch.load("evenmatch-report").notes["text"].str.contains("direction").any()


def test_an_unlisted_failure_code_is_a_question(files):
    trials = files[0].with_columns(pl.col("score") + 10)
    assert not evenmatch.evaluate(scores=trials, threshold=11).notes["text"].str.contains("failure_values").any()
    with pytest.raises(evenmatch.InputError, match=r"failure_values = \[-1\]"):
        evenmatch.evaluate(scores=trials.with_columns(trials["score"].clone().scatter([5, 9], -1)), threshold=11)


def test_equal_scores_give_a_result_with_notes(files):
    result = evenmatch.evaluate(scores=files[0].with_columns(score=0.5), subjects=files[1], by="sex", target_fmr=0.01)
    assert result.rates.filter(pl.col("variable").is_null())["estimate"].to_list() == [0, 1]
    assert not result.differentials["significant"].any()
    assert result.write("out", "html") and len(result.notes)


def test_no_output_replaces_an_input(cli):
    Path("scores.csv").rename("rates.csv")
    before = Path("rates.csv").read_bytes()
    run = cli("evaluate", "--scores", "rates.csv", "--threshold", "1", "--format", "csv", "--out", ".")
    assert run.exit_code == 2 and "replace an input" in run.stderr
    assert Path("rates.csv").read_bytes() == before and not Path("results.json").exists()
    cli("evaluate", "--scores", "rates.csv", "--threshold", "1", "--format", "json")
    run = cli("report", "evenmatch-report", "--format", "csv", "--out", ".")
    assert run.exit_code == 2 and Path("rates.csv").read_bytes() == before


def test_a_full_disk_leaves_earlier_output(cli, monkeypatch):
    cli("evaluate", "plan.toml", "--format", "csv")
    before, room = snapshot(), iter([None, None])

    def fill(descriptor):
        if next(room, errno.ENOSPC):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fill)
    run = cli("evaluate", *FLAGS, "--format", "csv")
    assert run.exit_code == 2 and "Free some space" in run.stderr
    assert snapshot() == before


def test_an_input_that_changes_between_passes(cli, monkeypatch):
    run_pass = LocalRunner.run_pass

    def pass_then_append(*arguments, **options):
        tally = run_pass(*arguments, **options)
        with Path("scores.csv").open("a") as file:
            file.write("s0001,s0002,0.25\n")
        return tally

    monkeypatch.setattr(LocalRunner, "run_pass", pass_then_append)
    run = cli("evaluate", *FLAGS)
    assert run.exit_code == 2 and "scores.csv" in run.stderr and "changed" in run.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(
    ("sent", "during"),
    [("SIGINT", "threading.Event.is_set"), ("SIGINT", "os.fsync"), ("SIGKILL", "os.fsync")],
)
def test_an_interrupt_or_a_kill_leaves_earlier_output(cli, sent, during):
    cli("evaluate", "plan.toml", "--format", "json")
    before = snapshot()
    script = f"""
import os, signal, threading
from evenmatch.cli import main
original, once = {during}, [signal.{sent}]
def signalled(*arguments):
    if once and ({during == "os.fsync"} or threading.current_thread() is not threading.main_thread()):
        os.kill(os.getpid(), once.pop())
    return original(*arguments)
{during} = signalled
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""
    command = [sys.executable, "-c", script, "evaluate", *FLAGS, "--format", "json"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == (130 if sent == "SIGINT" else -signal.SIGKILL) and "Traceback" not in run.stderr
    assert snapshot() == before if sent == "SIGINT" else snapshot().items() >= before.items()
    Path("evenmatch-report/results.json").unlink()  # A public edition does not replace a private result.
    assert cli("evaluate", "plan.toml", "--public", "--format", "json").exit_code == 0
    assert set(snapshot()) == {"results.json"}


def test_an_earlier_runs_report_moves_aside_and_stops_a_public_run_at_once(cli):
    cli("evaluate", "plan.toml", "--format", "xlsx")
    run = cli("evaluate", *FLAGS, "--format", "json")
    assert run.exit_code == 0 and f"Moved the earlier outputs to {Path('evenmatch-report/earlier/1')}" in run.stdout
    Path("scores.csv").unlink()
    run = cli("evaluate", "plan.toml", "--public")
    assert run.exit_code == 2 and "earlier/1" in run.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal(monkeypatch):
    import pty

    from evenmatch.api import progress

    screen, terminal = pty.openpty()
    monkeypatch.setenv("TERM", "xterm")
    with open(terminal, "w", encoding="utf-8") as stderr:  # noqa: PTH123
        monkeypatch.setattr(sys, "stderr", stderr)
        with progress.progress_bar("Counting", 10) as advance:
            time.sleep(0.6)  # A quick pass shows no bar.
            advance(5)
        assert b"Counting" in os.read(screen, 4096)
    os.close(screen)


def test_help_names_every_command():
    shown = subprocess.run([sys.executable, "-m", "evenmatch", "-h"], capture_output=True, text=True, check=True).stdout
    assert re.findall(r"^  ([a-z]+)  ", shown, re.MULTILINE) == main.list_commands(None)


def test_provenance_holds_the_hash_of_each_file():
    provenance = evenmatch.evaluate("plan.toml").provenance
    found = {file["path"]: file["sha256"] for file in provenance["inputs"]} | {"plan.toml": provenance["plan_sha256"]}
    assert found == {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in Path().iterdir()}


def test_a_file_that_changes_between_its_early_hash_and_its_use_is_hashed_again():
    plan = load_plan(Path("plan.toml"))
    path = Path(next(iter(plan.systems.values())).comparisons.path)
    with BackgroundHashes() as hashes:
        hashes.start_early(plan)
        assert hashes.input_files(plan) == ()  # A guess is no input.
        time.sleep(0.1)
        path.write_bytes(b"other")
        hashes.add(path)
        assert [file.sha256 for file in hashes.input_files(plan)] == [hashlib.sha256(b"other").hexdigest()]


def test_help_of_a_command_imports_nothing_heavy():
    script = "import sys, evenmatch.cli; evenmatch.cli.main(['size', '-h'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "polars", "pydantic", "rich", "scipy"} & set(loaded)


def test_trials_that_name_nobody_say_so_in_a_public_report_too(files):
    trials = files[0].select("score", mated=pl.col("probe_subject") == pl.col("reference_subject"))
    result = evenmatch.evaluate(scores=trials, threshold=1.5)
    assert result.rates["subjects"].equals(result.rates["trials"], check_names=False)
    for folder, edition in {"private": result, "public": result.public()}.items():
        page = edition.write(folder, "html")[1].read_text(encoding="utf-8")
        assert "counted as a person of its own" in page and "Intervals count people" not in page


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["scores.csv"], "data file, and not a plan"),
        ([*FLAGS, "--by", "sex,site"], "--by once for each"),
        (["--scores", "subjects.csv", "--threshold", "1"], "evenmatch init"),
    ],
)
def test_advice_for_someone_without_a_plan(cli, arguments, advice):
    run = cli("evaluate", *arguments)
    assert run.exit_code == 2
    assert advice in run.stderr


def test_slips_in_python_are_refused(files):
    with pytest.raises(evenmatch.InputError, match="scores="):
        evenmatch.evaluate(files[0])
    result = evenmatch.evaluate("plan.toml", skip="scores,sweep")
    assert result.sweep.is_empty()
    with pytest.raises(evenmatch.InputError, match="Did you mean 'html'"):
        result.write("out", "htm")
    assert not Path("out").exists()
