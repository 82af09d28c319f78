"""The command, the files that a diff writes, and revised reports."""

import hashlib
import json
import shutil

import pytest
from click.testing import CliRunner

import evenmatch
from evenmatch.cli import main
from evenmatch.errors import InputError
from tests.diffing.helpers import SUBJECTS, scores

PLAN = """format = 1
subjects.path = "subjects.csv"
variables.group = {{}}
threshold.value = 0.5
analysis.skip = ["scores", "sweep", "robustness"]
criteria = [{{ metric = "fmr", limit = 0.2, scope = "overall" }}]
systems.acme = {{ vendor = "Acme", comparisons.path = "{scores}" }}
[report]
number = "LAB-7"
{report}
"""
REVISION = 'revision = 2\nsupersedes = "{}"\nreason = "Acme sent a new matcher."'


def run(*words):
    return CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)


def revised_plan(lab, report):
    (lab / "revised.toml").write_text(PLAN.format(scores="new.csv", report=report), encoding="utf-8")
    return lab / "revised.toml"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """FNMR falls from 30% to 10%, and FMR rises from 10% to 40%, past its limit."""
    folder = tmp_path_factory.mktemp("secret-customer")
    SUBJECTS.write_csv(folder / "subjects.csv")
    for name, table in {"old": scores(3, 1), "new": scores(1, 4)}.items():
        table.write_csv(folder / f"{name}.csv")
        (folder / f"{name}.toml").write_text(PLAN.format(scores=f"{name}.csv", report=""), encoding="utf-8")
        evenmatch.evaluate(folder / f"{name}.toml").write(folder / name, "json")
    return folder


@pytest.fixture(scope="module")
def revised(lab):
    return evenmatch.evaluate(revised_plan(lab, REVISION.format(lab / "old")))


def test_the_command_says_what_changed_and_gates(lab, tmp_path):
    done = run("diff", lab / "old", lab / "new/results.json", "--out", tmp_path, "--fail-on", "worse")
    printed = " ".join(done.stdout.split())
    assert done.exit_code == 3 and "'acme' is worse in FMR for everyone: 10% became 40%." in done.stderr
    assert "Acme passed, and now fails." in printed and "fell from 30.0% to 10.0%" in printed
    assert "taken as independent" in printed
    inputs = evenmatch.load(tmp_path).input_changes.select("old", "new", "change").rows()
    assert inputs == [("subjects.csv", "subjects.csv", "same"), ("old.csv", "new.csv", "changed")]
    assert run("diff", lab / "old", lab / "old", "--out", tmp_path, "--fail-on", "worse").exit_code == 0
    assert "evenmatch diff OLD NEW" in evenmatch.compare([lab / "old", lab / "new"]).notes["text"][1]


def test_a_diff_reloads_and_renders_without_any_folder(lab, tmp_path):
    evenmatch.diff(lab / "old", evenmatch.load(lab / "new")).write(tmp_path, "json")
    paths = evenmatch.load(tmp_path).write(tmp_path, "html,pdf,docx,xlsx,csv,tex,svg,png")
    texts = {path.name: path.read_text(encoding="utf-8") for path in paths if path.suffix in (".json", ".html", ".csv")}
    assert all("taken as independent" in texts[name] for name in ("results.json", "report.html", "notes.csv"))
    assert not [name for name, text in texts.items() if "secret-customer" in text]
    with pytest.raises(InputError, match="will not replace it"):
        evenmatch.load(tmp_path).write(lab / "old")


def test_results_in_the_wrong_order_get_a_warning(lab, tmp_path):
    document = json.loads((lab / "old/results.json").read_bytes())
    document["provenance"]["created"] = "2020-01-01T00:00:00+00:00"
    (tmp_path / "early.json").write_text(json.dumps(document), encoding="utf-8")
    assert "order" in evenmatch.diff(lab / "new", tmp_path / "early.json").change_notes["code"]
    assert "order" not in evenmatch.diff(tmp_path / "early.json", lab / "new").change_notes["code"]


def test_only_full_evaluations_are_compared(lab):
    old = evenmatch.load(lab / "old")
    changes = evenmatch.diff(old, old)
    unfit = {
        "public edition": old.public(),
        "test plan": evenmatch.check(lab / "old.toml"),
        "comparison": evenmatch.compare([lab / "old", lab / "new"]),
        "itself a diff": changes,
        "not int": 3,
    }
    for words, result in unfit.items():
        with pytest.raises(InputError, match=words):
            evenmatch.diff(old, result)
    with pytest.raises(InputError, match="A diff has no public edition"):
        changes.public()


def test_an_edited_diff_is_refused(lab, tmp_path):
    (file,) = evenmatch.diff(lab / "old", lab / "new").write(tmp_path, "json")
    file.write_text(file.read_text(encoding="utf-8").replace('"worse"', '"better"'), encoding="utf-8")
    with pytest.raises(InputError, match="`change` contradicts the two rates"):
        evenmatch.load(file)


def test_a_revised_report_has_the_same_tables_and_renders_alone(lab, revised, tmp_path):
    separately = evenmatch.diff(lab / "old", revised)
    for table in ("rate_changes", "verdict_changes", "vendor_changes", "input_changes", "plan_changes"):
        assert getattr(revised, table).equals(getattr(separately, table))
    sha256 = hashlib.sha256((lab / "old/results.json").read_bytes()).hexdigest()
    assert revised.provenance["inputs"][-1]["sha256"] == sha256 and revised.failures_on("worse")
    assert "order" in evenmatch.diff(revised, lab / "old").change_notes["code"]

    revised.write(tmp_path, "json")
    evenmatch.load(tmp_path).write(tmp_path, "html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "This is revision 2. It supersedes report LAB-7 of 2" in page and sha256 in page
    assert "The reason: Acme sent a new matcher." in page and "Acme passed, and now fails." in page
    assert "secret-customer" not in page + (tmp_path / "results.json").read_text(encoding="utf-8")


def test_the_public_edition_of_a_revised_report_names_no_system(revised, tmp_path):
    revised.public().write(tmp_path, "json")
    public = evenmatch.load(tmp_path)
    assert not {"verdict_changes", "vendor_changes"} & set(public.tables)
    text = "".join(path.read_text(encoding="utf-8") for path in public.write(tmp_path, "html"))
    assert "This is revision 2." in text and "passed, and now" not in text
    assert "acme" not in text.lower() and "LAB-7" not in text and "rate_changes" not in public.tables


def test_the_superseded_result_is_checked_before_the_data_and_never_replaced(lab, revised, tmp_path):
    before = (lab / "old/results.json").read_bytes()
    shutil.copytree(lab / "old", tmp_path / "old")  # The data are not copied.
    evenmatch.load(lab / "old").public().write(tmp_path / "public", "json")
    faults = {
        "no such file": REVISION.format("absent.json"),
        "public edition": REVISION.format("public"),
        "this is revision 1": REVISION.format("old").replace("= 2", "= 1"),
        "will not replace it": REVISION.format("old/results.json"),
    }
    for words, report in faults.items():
        done = run("evaluate", revised_plan(tmp_path, report), "--out", tmp_path / "old")
        assert done.exit_code == 2 and words in done.stderr
    with pytest.raises(InputError, match="will not replace it"):
        revised.write(lab / "old")
    assert (lab / "old/results.json").read_bytes() == (tmp_path / "old/results.json").read_bytes() == before


def test_neither_a_public_edition_nor_a_diff_replaces_an_evaluation(lab, revised, tmp_path):
    before = (lab / "new/results.json").read_bytes()
    shutil.copytree(lab / "new", tmp_path / "third")
    revised.write(tmp_path / "revised", "json")
    for words in (["report", tmp_path / "revised", "--public"], ["diff", lab / "old", tmp_path / "revised"]):
        done = run(*words, "--out", tmp_path / "third")
        assert done.exit_code == 2 and "will not replace it" in done.stderr
    assert (tmp_path / "third/results.json").read_bytes() == before


def test_a_public_revision_keeps_the_public_edition_that_it_supersedes(lab, tmp_path):
    document = json.loads((lab / "old/results.json").read_bytes())
    document["provenance"]["created"] = "2020-01-01T00:00:00+00:00"
    (tmp_path / "early.json").write_text(json.dumps(document), encoding="utf-8")
    evenmatch.load(tmp_path / "early.json").public().write(tmp_path / "public", "json")
    revision = evenmatch.evaluate(revised_plan(lab, REVISION.format(tmp_path / "early.json")))
    with pytest.raises(InputError, match="the issue that is superseded"):
        revision.public().write(tmp_path / "public", "json")


def test_compare_names_results_by_no_folder(lab, revised, tmp_path):
    revised.write(tmp_path / "secret-customer", "json")
    by_revision = evenmatch.compare([lab / "old", tmp_path / "secret-customer"])
    assert set(by_revision.rates["system"]) == {"acme (revision 1)", "acme (revision 2)"}
    assert set(evenmatch.compare([lab / "old", lab / "new"]).rates["system"]) == {
        "acme (results 1)",
        "acme (results 2)",
    }
    (file,) = by_revision.write(tmp_path / "out", "json")
    assert "secret-customer" not in file.read_text(encoding="utf-8")
