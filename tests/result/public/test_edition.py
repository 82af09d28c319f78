import io
import json
import zipfile

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypdf import PdfReader

import evenmatch
from evenmatch.result.model import Provenance, Results, row_types
from evenmatch.result.public.edition import make_public, public_notices
from evenmatch.result.rates import RateRow, ThresholdRow
from evenmatch.result.study import LedgerRow, NoteRow
from tests.analysis.comparison.helpers import labels, one, write_study

SKIP = ["scores", "sweep", "robustness"]
PLAN = """title = "Trial of Acmecorp"
objectives = "See how Zetacorp serves Tinyland"
[variables.sex]
[variables.origin]
kind = "birthplace"
[[intersections]]
of = ["sex", "origin"]
[[criteria]]
metric = "fnmr"
limit = 0.9
source = "Contract with Acmecorp"
[[criteria]]
metric = "fnmr"
measure = "gini"
limit = 0.99
[[benchmarks]]
metric = "fnmr"
value = 0.1
source = "Zetacorp's brochure"
"""
SECRETS = ["acmecorp", "zetacorp", "tinyland", "smallland", "person-0", "-file", "secret-folder", "sex+origin"]


@pytest.fixture(scope="module")
def study(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("secret-folder")
    people = {"origin": labels(Bigland=120, Midland=90, Smallland=50, Tinyland=6), "sex": ["F", "M"] * 133}
    plan = write_study(folder, people, {"Acmecorp": 0.3, "Zetacorp": 0.1}, PLAN)
    private = evenmatch.evaluate(plan, skip=["sweep", "robustness"])
    private._results.public_figures = None  # As an earlier release stored it, so that nobody can be left out.
    private.write(folder / "private", "json")
    run = cli("report", folder / "private", "--public", "--out", folder / "public", "--format", "html,pdf,xlsx,csv")
    assert run.exit_code == 0
    return private, folder, run.stdout.rpartition("Wrote")[0]


def text_of(path):
    content = path.read_bytes()
    if path.suffix == ".xlsx":
        archive = zipfile.ZipFile(io.BytesIO(content))
        content = b"".join(map(archive.read, archive.namelist()))
    text = content.decode("utf-8", "ignore")
    return text + "".join(page.extract_text() for page in PdfReader(path).pages) if path.suffix == ".pdf" else text


def test_no_written_file_holds_a_secret(study):
    private, folder, terminal = study
    hashes = [private.provenance["plan_sha256"], *(file["sha256"] for file in private.provenance["inputs"])]
    in_private = text_of(folder / "private" / "results.json").lower()
    assert [secret for secret in SECRETS if secret not in in_private] == ["person-0", "secret-folder"]
    files = {path.name: text_of(path) for path in (folder / "public").iterdir()}
    tables = ["conformance.csv", "criteria.csv", "differentials.csv", "rates.csv"]
    assert sorted(files) == [*tables, "report.html", "report.pdf", "results.json", "results.xlsx", "verdicts.csv"]
    for name, text in (files | {"terminal": terminal}).items():
        assert [secret for secret in (*SECRETS, *hashes) if secret in text.lower()] == [], name
    for name in ("report.html", "report.pdf", "results.xlsx"):
        assert "Bigland" in files[name] and "System A" in files[name] and "public edition" in files[name]


def test_what_is_shown_is_unchanged_and_letters_follow_the_figures(study):
    private, folder, _ = study
    public = evenmatch.load(folder / "public")
    assert set(public.rates["group"].drop_nulls()) == {"F", "M", "Bigland", "Midland"}
    names = pl.col("system").replace({"System A": "Zetacorp", "System B": "Acmecorp"})
    for table, key in (("rates", ["variable", "group"]), ("differentials", ["variable", "measure", "group", "versus"])):
        shown, on = getattr(public, table).with_columns(names), ["system", "metric", *key, "estimate", "lower", "upper"]
        assert len(shown.join(getattr(private, table), on=on, how="semi", nulls_equal=True)) == len(shown) > 0
    assert public.conformance["status"].equals(private.conformance["status"])


def test_no_number_of_a_suppressed_group_is_published(study):
    private, folder, _ = study
    hidden = ["Tinyland", "Smallland"]
    gaps = private.differentials.filter(
        pl.col("variable") == "origin",
        pl.col("group").is_in(hidden) | pl.col("versus").is_in(hidden) | pl.col("group").is_null(),
    )
    numbers = {*private.rates.filter(pl.col("group").is_in(hidden))["upper"], *gaps["upper"], *gaps["p_adjusted"]}
    numbers = {number for number in numbers if len(repr(number)) > 12}
    published = set()
    json.loads((folder / "public" / "results.json").read_bytes(), parse_float=lambda text: published.add(float(text)))
    assert len(numbers) > 20 and not numbers & published
    by_origin = evenmatch.load(folder / "public").differentials.filter(variable="origin")
    assert by_origin["group"].is_not_null().all(), "a Gini would give the next smallest group away"
    assert by_origin["p_adjusted"].is_null().all()


def test_suppression_never_turns_a_criterion_into_a_pass(study):
    criteria = evenmatch.load(study[1] / "public").criteria.filter(system="System A")
    for variable in ("origin", "(suppressed)"):
        for measure in ("rate", "gini"):
            row = one(criteria, variable=variable, group="(suppressed)", measure=measure)
            assert (row["verdict"], row["point_verdict"], row["estimate"]) == ("inconclusive", "inconclusive", None)


def test_a_public_result_stays_as_it_is(study, cli):
    folder = study[1]
    assert cli("report", folder / "public", "--public", "--out", folder / "again", "--format", "json").exit_code == 0
    assert (folder / "again" / "results.json").read_bytes() == (folder / "public" / "results.json").read_bytes()


def breakdowns(tables):
    """Results from the people in each group, by system and metric. One in four trials is an error."""
    made = Results(provenance=Provenance(version="1", created="2026-01-02T03:04:05+00:00"))
    for (system, metric), sizes in tables.items():
        cells = [(None, None, sum(sizes)), ("v", None, sum(sizes)), *(("v", f"g{g}", n) for g, n in enumerate(sizes))]
        made.add(
            RateRow(
                system=system, variable=variable, group=group, metric=metric, subjects=n, trials=4 * n, errors=n,
                estimate=0.25 if n else None, lower=None, upper=None, withheld=group is not None and n < 20,
            )
            for variable, group, n in cells
        )  # fmt: skip
    return made


@pytest.mark.parametrize(
    ("sizes", "shown"),
    [
        ([100, 60, 20], [0, 1, 2]),
        ([100, 60, 80, 19], [0, 2]),
        ([100, 60, 15, 15], [0, 1]),
        ([100, 60, 2, 3], [0]),
        ([100, 60, 0, 5], [0]),
        ([100, 60, 0], [0, 1]),
        ([100, 5], []),
    ],
)
def test_the_next_smallest_group_goes_only_where_it_must(sizes, shown):
    public = make_public(breakdowns({("a", "fnmr"): sizes}))
    assert [row.group for row in public.rates if row.group] == [f"g{g}" for g in shown]


SIZES = st.lists(st.sampled_from([0, 1, 7, 19, 20, 21, 50, 90]), min_size=5, max_size=5)


@given(SIZES, SIZES, SIZES)
def test_a_reader_who_subtracts_never_isolates_a_small_group(first, second, third):
    tables = {("a", "fnmr"): first, ("a", "false_reject"): second, ("a", "comparison_failure"): third}
    public = make_public(breakdowns(tables))
    # The reader can work out a group's row of one of these metrics from the others, so assume any one is enough.
    known = {int(row.group[1:]) for row in public.rates if row.group}
    assert all(not 0 < row.subjects < 20 for row in public.rates)
    for (_, metric), sizes in tables.items():
        assert all(not 0 < sizes[group] < 20 for group in known)
        rest = [size for group, size in enumerate(sizes) if size and group not in known]
        if rest and any(row.metric == metric for row in public.rates) and len(rest) < sum(map(bool, sizes)):
            assert len(rest) > 1 and sum(rest) >= 20


def test_a_group_that_is_small_for_one_system_is_suppressed_for_all():
    public = make_public(breakdowns({("a", "fnmr"): [90, 80, 30, 21], ("b", "fnmr"): [90, 80, 30, 19]}))
    assert {row.group for row in public.rates} == {None, "g0", "g1"}


def test_few_mated_searches_do_not_cost_the_false_alerts():
    public = make_public(breakdowns({("a", "fnir"): [5, 6], ("a", "fpir"): [90, 80]}))
    assert {(row.metric, row.group) for row in public.rates} == {("fpir", None), ("fpir", "g0"), ("fpir", "g1")}


def test_differential_treatment_and_signs_of_a_misread_study_are_still_announced():
    made = breakdowns({("Acme", "fnmr"): [50, 50]})
    made.add([ThresholdRow(system="Acme", system_group="F", value=0.6, metric="fmr", direction="similarity")])
    made.add(NoteRow(system="Acme", text=f"Acme {code}", code=code) for code in ("no_mated_trials", "encoding", None))
    public = make_public(made)
    assert b"acme" not in public.to_json().lower()
    assert [(row.system, row.code) for row in public.notes] == [
        ("System A", "no_mated_trials"),
        ("System A", "differential_treatment"),
    ]


def test_signs_that_rest_on_private_rows_become_notes():
    def codes(made):
        return {row.code for row in make_public(made).notes}

    lossy = breakdowns({("a", "fnmr"): [50, 50], ("a", "fmr"): [0, 0]})
    lossy.add(LedgerRow(system="a", table="t", reason=why, rows=n) for why, n in (("used", 400), ("blank", 401)))
    assert codes(lossy) == {"mostly_set_aside"}
    assert [row.trials for row in make_public(lossy).rates if row.metric == "fmr"] == [0]
    assert codes(breakdowns({("a", "fnmr"): [1, 1]})) == {"few_subjects"}
    unlabelled = breakdowns({("a", "fnmr"): [5, 90]})
    unlabelled.rates[-1] = unlabelled.rates[-1].model_copy(update={"group": "(missing)"})
    assert codes(unlabelled) == {"mostly_ungrouped"}


def test_no_word_of_a_note_decides_what_is_said():
    made = breakdowns({("a", "fnmr"): [50, 50]})
    plain = make_public(made)
    made.rates = [row.model_copy(update={"note": "Leaves out independent, zero."}) for row in made.rates]
    assert make_public(made) == plain


@pytest.mark.parametrize(
    ("system", "kind", "shown"),
    [
        ("X7", "X7 reboot", False),
        ("X7", "x-7reboot", False),
        ("Acme", "AcmeFace timeout", False),
        ("AcmeFace v2", "ACME_timeout", False),
        ("Zéta", "zeta down", False),
        ("old", "old reader", False),
        ("X7", "errx7", False),
        ("Acme", "libacme_crash", False),
        ("海康", "设备海康超时", False),
        ("NEC", "connection lost", True),
        ("Acme", "opt_out", True),
        ("a", "not a face", True),
    ],
)
def test_a_kind_of_exception_never_names_a_system(system, kind, shown):
    (metric,) = {row.metric for row in make_public(breakdowns({(system, f"exception:{kind}"): [50, 50]})).rates}
    assert metric == f"exception:{kind if shown else '(name withheld 1)'}"


def test_a_kind_of_exception_that_few_people_had_is_suppressed(tmp_path):
    kinds = ["Mr Smith fainted"] + ["assisted"] * 20 + [None] * 39
    pl.DataFrame({"subject": range(60), "g": ["F", "M"] * 30}).write_csv(tmp_path / "people.csv")
    pl.DataFrame({"subject": range(60), "stage": "acquire", "exception": kinds}).write_csv(tmp_path / "log.csv")
    rare = "exception:Mr Smith fainted"
    plan = {
        "format": 1, "subjects": {"path": tmp_path / "people.csv"}, "variables": {"g": {}},
        "systems": {"a": {"transactions": {"path": tmp_path / "log.csv"}}}, "analysis": {"metrics": [rare]},
        "criteria": [{"metric": rare, "limit": 0.9}], "effect": {rare: {"ratio": 2}},
    }  # fmt: skip
    public = evenmatch.evaluate(plan).public()._results
    assert b"smith" not in public.to_json().lower()
    assert {row.metric for row in public.rates} == {"exception:assisted"}
    assert {(row.verdict, row.reason) for row in public.criteria} == {("inconclusive", "suppressed")}
    assert any("suppressed" in text for text in public_notices(public))


def test_labels_that_name_a_system_are_replaced_and_confounding_keeps_no_figure(tmp_path):
    people = {"acme_guess": labels(**{"Acme staff": 100, "old": 100}), "sex": labels(F=80, M=100) + ["F"] * 20}
    plan = '[variables.acme_guess]\n[variables.sex]\n[[intersections]]\nof = ["sex", "acme_guess"]'
    private = evenmatch.evaluate(write_study(tmp_path, people, {"Acme": 0.2, "old": 0.1}, plan), skip=SKIP)
    private.public().write(tmp_path / "public", "json")
    assert b"acme" not in (tmp_path / "public" / "results.json").read_bytes().lower()
    public = evenmatch.load(tmp_path / "public")
    assert len(public.rates) == len(private.rates) and "old" in public.rates["group"]
    assert one(public.confounding, variable="sex")["factor"] == "(name withheld 1)"
    figures = public.confounding.drop("system", "variable", "factor", "levels", pl.selectors.boolean())
    assert all(column.is_null().all() for column in figures)


def test_an_intersection_that_is_thin_in_pairs_keeps_its_mated_rates(tmp_path):
    # Each person meets the next three. Only the first 40, who stand in blocks, meet anyone of their own cell.
    cells = [n // 10 for n in range(40)] + [0, 1, 2, 3] * 40
    people = {"sex": ["FM"[cell % 2] for cell in cells], "site": ["uv"[cell // 2] for cell in cells]}
    plan = '[variables.sex]\n[variables.site]\n[[intersections]]\nof = ["sex", "site"]'
    private = evenmatch.evaluate(write_study(tmp_path, people, {"a": 0.2}, plan), skip=SKIP)
    assert private.rates.filter(variable="sex+site", metric="fmr")["withheld"].sum() == 4
    public = private.public()
    crossed = public.rates.filter(variable="sex+site").select("metric", "subjects").rows()
    assert crossed == [("fnmr", 200)] + [("fnmr", 50)] * 4
    assert set(public.differentials.filter(variable="sex+site")["metric"]) == {"fnmr"}


def test_a_result_that_is_suppressed_whole_says_so():
    public = make_public(breakdowns({("a", "fnmr"): [100, 3]}))
    assert [(row.variable, row.reason) for row in public.rates] == [(None, "suppressed")]
    assert make_public(breakdowns({("a", "fnmr"): [9, 3]})).provenance.suppressed
    assert not make_public(breakdowns({("a", "fnmr"): [100, 0, 30]})).provenance.suppressed


def test_only_listed_tables_and_plan_keys_are_published(study):
    private = study[0]._results
    report = {"customer": "Acmecorp", "number": "7", "logo": "zetacorp.png"}
    plan = type(private.plan).model_validate(private.plan.model_dump(exclude_unset=True) | {"report": report})
    provenance = private.provenance.model_copy(update={"logo": "data:acmecorp"})
    public = make_public(private.model_copy(update={"plan": plan, "provenance": provenance}))
    assert b"corp" not in public.to_json()
    filled = {name for name in row_types() if getattr(public, name)}
    assert private.suppressed and filled <= {
        "rates",
        "differentials",
        "criteria",
        "conformance",
        "confounding",
        "notes",
    }
