"""A system whose file lacks mated rows. The reference is the same study with empty scores in those rows."""

import numpy as np
import polars as pl
import pytest

import evenmatch

PEOPLE = 300
RNG = np.random.default_rng(0)
SUBJECTS = pl.DataFrame({"subject": np.arange(PEOPLE), "site": np.array(["A", "B", "C"])[np.arange(PEOPLE) % 3]})
PROBE = np.repeat(np.arange(PEOPLE), 16)
POSITION = np.tile(np.arange(16), PEOPLE)
IS_MATED = POSITION < 6
REFERENCE = np.where(IS_MATED, PROBE, (PROBE + 3 * POSITION) % PEOPLE)
OLD = np.where(IS_MATED, 3.2, 0) + RNG.normal(size=len(PROBE))
NEW = OLD - 0.6 * (IS_MATED & (PROBE % 3 == 1))
FAILED_IN_B = IS_MATED & (PROBE % 3 == 1) & (NEW < 2)
LIMIT = {"metric": "fnmr", "measure": "rate", "limit": 0.2}


def table(scores):
    columns = {"probe_subject": PROBE, "reference_subject": REFERENCE, "score": scores}
    return pl.DataFrame(columns)


def evaluated(new, old=None, **keys):
    systems = {"acme": table(OLD) if old is None else old, "zenith": new}
    return evenmatch.evaluate(scores=systems, subjects=SUBJECTS, by="site", threshold=2, skip=["scores"], **keys)


def notices(result):
    return result.notes.filter(code="lacking_trials")["text"].to_list()


def until_first_match(scores):
    """Return the non-mated trials, and each person's mated ones up to the first match."""
    matches = ((scores >= 2) & IS_MATED).reshape(PEOPLE, -1)
    earlier_matches = (matches.cumsum(axis=1) - matches).ravel()
    return table(scores).filter(~IS_MATED | (earlier_matches == 0))


def test_absent_rows_are_judged_like_empty_scores():
    absent = evaluated(table(NEW).filter(~FAILED_IN_B), criteria=[LIMIT])
    empty = evaluated(table(np.where(FAILED_IN_B, np.nan, NEW)), criteria=[LIMIT])
    for name in ("rates", "criteria", "systems", "system_differences"):
        assert getattr(absent, name).equals(getattr(empty, name)), name
    assert absent.criteria.filter(system="zenith", group="B")["reason"].to_list() == ["unscored"]
    for edition in (absent, absent.public()):
        (text,) = notices(edition)
        assert f"{FAILED_IN_B.sum()} in “B” (site)" in text


def test_failures_dropped_from_every_group_are_noticed():
    failed = IS_MATED & (OLD < 2.2)
    (text,) = notices(evaluated(table(OLD).filter(~failed)))
    assert f"for {failed.sum()} of" in text


def test_a_rivals_failures_to_capture_are_not_lacking(tmp_path):
    """Both systems read one file, so they must get one verdict."""
    SUBJECTS.write_csv(tmp_path / "people.csv")
    table(OLD).write_csv(tmp_path / "scores.csv")
    attempts = [*PROBE[IS_MATED], *range(0, PEOPLE, 6)]
    outcomes = ["success"] * IS_MATED.sum() + ["failure"] * (PEOPLE // 6)
    pl.DataFrame({"subject": attempts, "stage": "acquire", "outcome": outcomes}).write_csv(tmp_path / "log.csv")
    (tmp_path / "plan.toml").write_text(
        """format = 1
        subjects.path = "people.csv"
        variables.site = {}
        threshold.value = 2
        systems.plain.comparisons.path = "scores.csv"
        systems.logged = { comparisons.path = "scores.csv", transactions.path = "log.csv" }
        criteria = [{ metric = "fnmr", limit = 0.14, scope = "overall" }]"""
    )
    result = evenmatch.evaluate(tmp_path / "plan.toml", skip=["scores", "sweep"])
    assert notices(result) == []
    assert result.verdicts["verdict"].to_list() == ["pass", "pass"]


def test_no_system_passes_by_deleting_its_failures_from_its_log_too(tmp_path):
    """Both systems have the same scores, of which about 11% fail. One hands in only its matches."""
    SUBJECTS.write_csv(tmp_path / "people.csv")
    plan = 'format = 1\nsubjects.path = "people.csv"\nvariables.site = {}\nthreshold.value = 2\n'
    plan += 'criteria = [{ metric = "fnmr", limit = 0.05 }, { metric = "frr", limit = 0.05 }]\n'
    for name, scores in {"honest": table(OLD), "deleting": table(OLD).filter(~IS_MATED | (OLD >= 2))}.items():
        scores.write_csv(tmp_path / f"{name}.csv")
        mated = scores.filter(pl.col("probe_subject") == pl.col("reference_subject"))
        outcome = pl.when(pl.col("score") >= 2).then(pl.lit("match")).otherwise(pl.lit("non_match"))
        log = mated.select(subject="probe_subject", stage=pl.lit("verify"), outcome=outcome)
        log.with_row_index("transaction").write_csv(tmp_path / f"{name}-log.csv")
        plan += f'systems.{name} = {{ comparisons.path = "{name}.csv", transactions.path = "{name}-log.csv" }}\n'
    (tmp_path / "plan.toml").write_text(plan)
    result = evenmatch.evaluate(tmp_path / "plan.toml", skip=["scores", "sweep"])
    (text,) = notices(result)
    assert f"for {(IS_MATED & (OLD < 2)).sum()} of" in text
    assert result.verdicts.select("verdict", "passed").rows() == [("fail", 0), ("inconclusive", 0)]


def test_a_gate_names_the_group_that_is_refused():
    gate = {"metric": "fnmr", "measure": "ratio_to_system", "versus_system": "acme", "limit": 1.25}
    result = evaluated(table(np.where(FAILED_IN_B, np.nan, NEW)), criteria=[gate])
    (line,) = result.failures_on("inconclusive")
    assert "not settled for 'B' (site)," in line


@pytest.mark.parametrize(
    ("new", "old"),
    [
        pytest.param(until_first_match(OLD + IS_MATED), until_first_match(OLD), id="retries"),
        pytest.param(table(NEW).filter((PROBE < 240) & (REFERENCE < 240)), None, id="fewer people"),
        pytest.param(table(NEW).filter(POSITION > 1), None, id="fewer samples"),
        pytest.param(table(NEW).filter(RNG.random(len(PROBE)) < 0.6), None, id="subsample"),
        pytest.param(table(NEW).filter(RNG.random(len(PROBE)) < 0.93), None, id="large subsample"),
    ],
)
def test_trials_that_merely_differ_are_not_lacking(new, old):
    result = evaluated(new, old)
    assert notices(result) == []
    assert "false_reject" not in result.rates["metric"]
