import random
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import evenmatch
from evenmatch.errors import InputError
from evenmatch.plan.load import parse_plan
from evenmatch.read.demographics.subjects import read_population
from evenmatch.read.embeddings.sources import read_embeddings, read_vector_searches
from evenmatch.read.inputs import Inputs
from evenmatch.read.searches.sources import read_searches
from evenmatch.read.transactions.log import read_log
from evenmatch.read.trials.levels import ValueCounts
from evenmatch.read.trials.model import PERIOD, Block, bands_of
from tests.read.helpers import read, write

HEADER = "probe_subject,reference_subject,score"


def names(levels):
    return [levels.labels[code] if code >= 0 else None for code in levels.codes.ravel()]


def levels_of(found, name):
    return [label for batch in found.batches for label in names(batch.conditions[name])]


def opened(folder, system, frames=None, **plan):
    plan = parse_plan({"format": 1, "threshold": {"value": 0.5}, "systems": {"a": system}} | plan, "plan")
    inputs = Inputs(folder, frames)
    return plan, "a", inputs, read_population(plan, inputs)


def test_conditions_come_from_rows_samples_and_people(tmp_path):
    rows = "probe,reference,score,site,reference_camera\na/1,a/2,1, N,X\na/2,b/1,0,,Y\nc/1,a/1,0,N,n/a\n"
    write(tmp_path, "q.csv", "sample,quality,device\na/1,80,P\na/2,20,Q\nb/1,90,P\n")
    conditions = {
        "camera": {"side": "reference", "missing": ["N/A"]},
        "quality": {"bins": [50]},
        "worse": {"column": "quality", "bins": [50], "side": "lower"},
    }
    found = read(
        tmp_path,
        rows,
        "subject,operator\na,Al\nb,Bo\nc,Al\n",
        keys={"subject_pattern": "^(.)/"},
        samples={"path": "q.csv"},
        conditions=conditions,
    )
    assert {name: levels_of(found, name) for name in ("site", "device", "operator", *conditions)} == {
        "site": ["N", None, "N"],
        "device": ["P", "Q", None],
        "operator": ["Al", None, "Al"],
        "camera": ["X", "Y", None],
        "quality": ["50+", "<50", None],
        "worse": ["<50", "<50", None],
    }
    assert found.source.conditions.keys() == found.batches[0].conditions.keys()
    assert found.source.conditions["quality"] == ("<50", "50+") and found.source.subject_conditions == {"operator"}


def test_a_variable_wins_over_an_undeclared_condition(tmp_path):
    assert not read(tmp_path, f"{HEADER},site\na,a,1,N\n", None, variables={"site": {}}).source.conditions


def test_quantiles_and_bands_share_out_the_trials(tmp_path):
    frame = pl.DataFrame({"probe_subject": "a", "reference_subject": "a", "score": 1, "q": range(100, 0, -1)})
    found = read(tmp_path, frame, conditions={"q": {"quantiles": 4}})
    assert found.source.conditions["q"] == ("<26", "26 to <51", "51 to <76", "76+")
    assert np.bincount(found.batches[0].conditions[bands_of("q")].codes).tolist() == [10] * 10


def test_very_many_values_are_counted_alike_in_any_order():
    values, found = np.random.default_rng(0).normal(size=240_000), []
    for order in values, np.sort(values):
        counts = ValueCounts()
        for part in np.split(order, 3):
            counts.add(part)
        found.append(counts.ascending())
    (distinct, times), other = found
    assert len(distinct) <= 100_000 and np.array_equal(distinct, other[0]) and np.array_equal(times, other[1])
    assert np.array_equal(np.cumsum(times) - times, np.searchsorted(np.sort(values), distinct))


MOMENT = datetime(2026, 3, 31, 23, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "cell",
    [
        "2026-03-31T23:30:00Z",
        "31/03/2026 23:30",
        "Mar 31, 2026 11:30 PM",
        MOMENT,
        MOMENT.date(),
        int(MOMENT.timestamp()),
        int(MOMENT.timestamp()) * 1000,
    ],
)
def test_a_date_gives_its_period(tmp_path, cell):
    frame = pl.DataFrame({"probe_subject": "a", "reference_subject": "a", "score": 1, "when": [cell, None]})
    for period, name in {"day": "2026-03-31", "week": "2026-W14", "month": "2026-03", "quarter": "2026-Q1"}.items():
        assert levels_of(read(tmp_path, frame, monitor={"date": "when", "period": period}), PERIOD) == [name, None]


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"conditions": {"camra": {}}}, "no column 'camra'.*Did you mean 'camera'.*conditions.camra.column"),
        ({"monitor": {"date": "time"}}, "no column 'time'.*monitor.date"),
        ({"monitor": {}}, "line 3: column 'date' holds 'soon'"),
        ({"conditions": {"camera": {"bins": [1]}}}, "line 2: column 'camera' holds 'X'.*conditions.camera.missing"),
        ({"conditions": {"score": {}}}, "Cut a number into `bins`"),
        ({"conditions": {"blank": {"quantiles": 2}}}, "no row has a value for conditions.blank"),
        ({"conditions": {"camera": {"side": "lower"}}}, "needs `bins` or `quantiles`"),
    ],
)
def test_a_condition_that_cannot_be_read(tmp_path, plan, message):
    rows = "".join(f"a,a,{n / 7},X,{'soon' if n == 1 else '2026-01-05'},\n" for n in range(200))
    with pytest.raises(InputError, match=message):
        read(tmp_path, f"{HEADER},camera,date,blank\n{rows}", **plan)


@pytest.mark.parametrize("listed", [False, True])
def test_adding_a_month_changes_no_earlier_month(tmp_path, listed):
    draw, start = random.Random(0), datetime(2026, 1, 1)
    rows = []
    for day in range(120):
        # Later people are older and have better images, and some values are blank at first.
        person = draw.randrange(10 + day)
        sex = None if day < 31 and person % 5 == 0 else "FM"[person % 2]
        rows.append((f"p{person}", start + timedelta(day), 20 + person + day // 30, sex, day + draw.random(), 0.5))
    log = pl.DataFrame(rows, ["id", "date", "age", "sex", "quality", "score"], orient="row")
    plan = {
        "keys": {"subject": "id"},
        "people": {"subject": "id"} if listed else None,
        "monitor": {"baseline": 2},
        "variables": {"age": {"quantiles": 3}, "sex": {}},
        "conditions": {"quality": {"quantiles": 3}},
    }
    before, after = (read(tmp_path, own, own if listed else None, **plan) for own in (log[:90], log.reverse()))
    assert before.source.baseline == after.source.baseline == {"2026-01", "2026-02"}
    assert after.source.conditions[PERIOD] == ("2026-01", "2026-02", "2026-03", "2026-04")
    for variable in ("age", "sex"):
        assert before.groups(variable).items() <= after.groups(variable).items()
    for name in ("quality", bands_of("quality")):
        assert levels_of(before, name) == levels_of(after, name)[::-1][:90]


def test_a_transaction_has_the_conditions_of_its_first_attempt_and_a_log_describes_its_people(tmp_path):
    rows = "subject,sex,attempt,outcome,site,date\na,F,2,ok,S,2026-02-01\n"
    rows += "a,F,1,fail,N,2026-01-31\nb,M,1,fail,S,2026-03-01\n"
    system = {"transactions": {"path": write(tmp_path, "l.csv", rows).name, "only_stage": "acquire", "roll_up": "any"}}
    arguments = opened(tmp_path, system, monitor={"baseline": 1}, variables={"sex": {}})
    log = read_log(*arguments)
    assert (names(log.conditions["site"]), names(log.conditions[PERIOD])) == (["N", "S"], ["2026-01", "2026-03"])
    assert log.baseline == {"2026-01"} and arguments[3].groupings["sex"].labels == ("F", "M")


def test_a_failed_liveness_check_is_a_genuine_person_refused():
    log = pl.DataFrame(
        {"subject": list("aabb"), "stage": ["liveness"] * 3 + ["acquire"], "outcome": ["fail", "ok"] * 2}
    )
    rates = evenmatch.evaluate({"format": 1, "systems": {"a": {"transactions": {"path": log}}}}).rates
    assert sorted(rates.select("metric", "errors", "trials").rows()) == [("bpcer", 2, 3), ("ftar", 0, 1)]


def test_searches_have_conditions_and_only_enrolled_instances_count(tmp_path):
    write(tmp_path, "s.csv", "search,subject,site,eye\n1,a,N,L\n2,a,S,R\n3,b,S,R\n")
    write(tmp_path, "g.csv", "reference,subject,eye\nr,a,L\n")
    write(tmp_path, "c.csv", "search,reference,score\n1,r,0.9\n2,r,0.1\n3,r,0.2\n")
    header = "probe_template_id,probe_subject_id,probe_site,probe_eye,bio_ref_subject_id,bio_ref_eye,score"
    write(tmp_path, "bob.csv", f"{header}\n1,a,N,L,a,L,0.9\n2,a,S,R,a,L,0.1\n3,b,S,R,a,L,0.2\n")
    for keys in (
        {"searches": "s.csv", "gallery": "g.csv", "candidates": "c.csv"},
        {"scores": {"path": "bob.csv", "layout": "bob_csv"}},
    ):
        searches = read_searches(*opened(tmp_path, {"identification": keys}))
        assert (names(searches.conditions["site"]), searches.mated.tolist()) == (["N", "S"], [True, False])
        (batch,) = searches.candidates.reader.read(searches.candidates.parts[0])
        assert (batch.score.tolist(), batch.set_aside) == ([0.9, 0.2], {"other_instance": 1})


def vectors_of(tmp_path, matrix, samples, plan=(), **keys):
    np.save(tmp_path / "v.npy", matrix)
    system = {"embeddings": {"path": "v.npy", "samples": "<samples>", "metric": "dot", **keys}}
    return opened(tmp_path, system, {"<samples>": pl.DataFrame(samples)}, **dict(plan))


def test_pairs_of_vectors_have_the_levels_of_their_samples(tmp_path):
    # The vectors are distinct primes, so a score tells which two samples made it.
    primes = [n for n in range(2, 1300) if all(n % d for d in range(2, n))][:200]
    draw = random.Random(0)
    samples = [
        {
            "subject": at // 4,
            "instance": at % 2,
            "q": draw.randrange(10),
            "site": draw.choice("NS"),
            "date": f"2026-0{draw.choice('123')}-01",
        }
        for at in range(200)
    ]
    plan = {"conditions": {"q": {"bins": [5], "side": "lower"}}, "monitor": {}}
    source = read_embeddings(*vectors_of(tmp_path, np.array(primes)[:, None], samples, plan)).trials
    batches, found = [batch for part in source.parts for batch in source.reader.read(part)], {}
    for batch in batches:
        conditions = batch.levels_at(*np.indices(batch.score.shape)) if isinstance(batch, Block) else batch.conditions
        levels = [conditions[name] for name in ("q", "site", PERIOD)]
        columns = [np.array([*own.labels, None])[own.codes].ravel() for own in levels]
        found |= dict(zip(batch.score.ravel().tolist(), zip(*columns, strict=True), strict=True))
    assert any(isinstance(batch, Block) for batch in batches)
    assert found == {
        primes[i] * primes[j]: (
            "5+" if min(a["q"], b["q"]) >= 5 else "<5",
            a["site"] if a["site"] == b["site"] else None,
            max(a["date"], b["date"])[:7],
        )
        for i, a in enumerate(samples)
        for j, b in enumerate(samples[:i])
        if a["subject"] != b["subject"] or a["instance"] == b["instance"]
    }


def test_a_float32_product_ties_with_a_stated_threshold(tmp_path):
    samples = {"subject": list("abab"), "role": ["reference"] * 2 + ["probe"] * 2, "site": list("NNSN")}
    matrix, plan = np.array([[1], [1], [0.7], [0.6]], np.float32), {"threshold": {"value": 0.7}}
    (tmp_path / "pairs").mkdir()
    source = read_embeddings(*vectors_of(tmp_path / "pairs", matrix, samples, plan, trials="probe_reference")).trials
    searches, _ = read_vector_searches(*vectors_of(tmp_path, matrix, samples, plan, trials="searches"))
    for own in source, searches.candidates:
        scores = [
            score for part in own.parts for batch in own.reader.read(part) for score in batch.score.ravel().tolist()
        ]
        assert sorted(score >= 0.7 for score in scores) == [False, False, True, True]
    assert names(searches.conditions["site"]) == ["S", "N"]
