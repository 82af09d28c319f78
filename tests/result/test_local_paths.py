"""No output names a local folder. The studies are run in folders with a telltale name, and every file is searched."""

import json
import shutil
import zipfile
from pathlib import Path

import polars as pl
import pytest
from pypdf import PdfReader

import evenmatch
from evenmatch.plan.model import Plan
from evenmatch.result.local_paths import without_local_folders
from evenmatch.result.model import InputFile, Provenance, Results
from tests.analysis.comparison.helpers import write_study

SECRET = "secret-client"
SKIP = ["--skip", "scores,sweep,robustness"]


def files_that_tell(folder):
    found = []
    for path in folder.rglob("*.*"):
        content = path.read_bytes()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                content = b"".join(map(archive.read, archive.namelist()))
        if path.suffix == ".pdf":
            reader = PdfReader(path)
            content += "".join([str(reader.metadata), *(page.extract_text() for page in reader.pages)]).encode()
        if b"secret" in content:
            found.append(path.name)
    return found


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """A registered plan, two of whose files have since moved out of its folder."""
    home = tmp_path / SECRET
    (home / "study").mkdir(parents=True)
    path = write_study(home / "study", {"sex": ["F", "M"] * 25}, {"a": 0.2, "b": 0.1}, "[variables.sex]")
    text = path.read_text(encoding="utf-8").replace("roster-file.csv", f"../../{SECRET}/study/roster-file.csv")
    path.write_text(text, encoding="utf-8")
    evenmatch.check(path, register=True)
    for number, (folder, written) in enumerate([(home, "~"), (home / "secret-too", (home / "secret-too").as_posix())]):
        folder.mkdir(exist_ok=True)
        shutil.move(home / "study" / f"trial-file-{number}.csv", folder / "scores.csv")
        text = text.replace(f"trial-file-{number}.csv", f"{written}/scores.csv")
    path.write_text(text, encoding="utf-8")
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(home))
    monkeypatch.chdir(tmp_path)
    return path


def test_no_output_of_a_plan_names_a_folder(plan, cli, tmp_path):
    out = plan.parent / "out"
    assert cli("evaluate", plan, *SKIP, f"--out={out}/full", "--format", "html,pdf,docx,xlsx,csv,tex").exit_code == 0
    cli("check", plan.relative_to(tmp_path), "--out", out / "check", "--format", "html,xlsx")
    shutil.copytree(out / "full", out / "other")
    assert cli("compare", out / "full", out / "other" / "results.json", "--out", out / "compare").exit_code == 0
    assert (out / "check" / "results.json").exists() and files_that_tell(out) == []

    stored = evenmatch.load(out / "full")
    assert stored.provenance["command"] == "evenmatch evaluate study-file.toml --skip scores,sweep,robustness"
    assert [file["path"] for file in stored.provenance["inputs"]] == ["roster-file.csv", "scores.csv", "scores (2).csv"]
    assert stored.departures.filter(pl.col("field").str.ends_with("path")).select("planned", "found").rows() == [
        ("trial-file-0.csv", "scores.csv"),
        ("trial-file-1.csv", "scores (2).csv"),
    ]


def test_without_a_plan_a_file_goes_by_its_name_and_the_plan_can_be_run_again(plan, tmp_path):
    (tmp_path / SECRET / "secret-parts").mkdir()
    scores = pl.read_csv(tmp_path / SECRET / "scores.csv")
    for number, part in enumerate((scores[::2], scores[1::2])):
        part.write_parquet(tmp_path / SECRET / "secret-parts" / f"{number}.parquet")
    subjects = plan.parent / "roster-file.csv"
    result = evenmatch.evaluate(scores=f"{SECRET}/secret-parts", subjects=subjects, by="sex", threshold=0.5)
    result.write(tmp_path / "out", "json")
    assert files_that_tell(tmp_path / "out") == []
    assert "--scores '*.parquet' --subjects roster-file.csv" in result.provenance["command"]
    assert evenmatch.evaluate(result.plan).rates.equals(result.rates)


@pytest.mark.parametrize(
    ("plan_file", "path", "name"),
    [
        ("/srv/secret/plan.toml", "raw/a.csv", "raw/a.csv"),
        ("/srv/secret/plan.toml", "/srv/secret/raw/a.csv", "raw/a.csv"),
        ("/srv/secret/plan.toml", "/srv/secret-2/a.csv", "a.csv"),
        ("secret/plan.toml", "../../secret/a.csv", "a.csv"),
        ("secret/plan.toml", "~nobody-known/secret/a.csv", "a.csv"),
        ("secret/plan.toml", "/srv/secret/*/day-*.csv", "day-*.csv"),
        ("secret/plan.toml", "/srv/secret/", "*.parquet"),
        (r"C:\secret\plan.toml", r"C:\secret\raw\a.csv", "raw/a.csv"),
        (r"C:\secret\plan.toml", r"..\secret-2\a.csv", "a.csv"),
        (r"C:\secret\plan.toml", r"\\server\secret\a.csv", "a.csv"),
    ],
)
def test_a_result_of_an_earlier_release_is_opened_without_its_folders(tmp_path, plan_file, path, name):
    stored = {
        "format": 1,
        "provenance": {"version": "1.1.0", "created": "2026-01-02", "command": f"evenmatch check '{plan_file}'"},
        "plan": {
            "format": 1,
            "threshold": {"value": 0.5},
            "systems": {"a": {"comparisons": {"path": [path]}}},
            "report": {"logo": "/srv/secret-3/logo.png"},
        },
        "departures": [
            {"source": "plan", "field": "systems.a", "planned": None, "found": f"{{comparisons = {{path = {path}}}}}"}
        ],
    }
    (tmp_path / "results.json").write_text(json.dumps(stored), encoding="utf-8")
    results = evenmatch.load(tmp_path)._results
    assert results.plan.systems["a"].comparisons.path == (name,)
    assert results.departures[0].found == f"{{comparisons = {{path = {name}}}}}"
    assert b"secret" not in results.to_json()
    assert without_local_folders(results).to_json() == results.to_json()


def test_options_and_patterns_lose_their_folders():
    command = "evenmatch evaluate --scores=/secret/a/s.csv --by kg/m --out secret --template=/secret/t.docx --public"
    inputs = (InputFile(path="/secret/a/s.csv", sha256="0"),)
    source = {"path": "/secret/a/s.csv", "path_pattern": "secret/(?P<site>[a-z]+)/"}
    plan = Plan(format=1, threshold={"value": 0.5}, systems={"a": {"comparisons": source}})
    results = Results(provenance=Provenance(version="1", created="2026", command=command, inputs=inputs), plan=plan)
    reduced = without_local_folders(results)
    assert reduced.provenance.command == "evenmatch evaluate --scores=s.csv --by kg/m --public"
    assert reduced.plan.systems["a"].comparisons.path_pattern == "[^/]+/(?P<site>[a-z]+)/"


def test_the_ledger_of_a_comparison_names_no_folder(tmp_path):
    table = tmp_path / "rates.csv"
    table.write_bytes((Path(__file__).parents[2] / "examples/many-systems/synthetic-rates.csv").read_bytes())
    assert evenmatch.compare(table).ledger["table"].to_list() == ["rates.csv"]
