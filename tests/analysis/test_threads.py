"""The statistics give the same rows on several threads as on one, and a thread's error reaches the caller."""

import threading

import pytest

import evenmatch
from evenmatch.analysis import sweep, threads
from tests.analysis.helpers import plan_for, study

MANY_PEOPLE = 10**6


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(threads, "usable_cores", lambda: 2)


def test_results_keep_their_order_when_a_later_variable_finishes_first():
    second_is_done = threading.Event()

    def work(variable):
        if variable == "sex":
            assert second_is_done.wait(60)
        second_is_done.set()
        return variable.upper()

    assert threads.for_each_variable(work, ["sex", "age"], MANY_PEOPLE) == ["SEX", "AGE"]


def test_the_error_of_the_first_variable_that_fails_is_raised():
    def work(variable):
        raise ValueError(variable)

    with pytest.raises(ValueError, match="sex"):
        threads.for_each_variable(work, ["sex", "age"], MANY_PEOPLE)


def test_background_work_that_has_not_begun_is_dropped_after_an_interruption():
    was_dropped = threading.Event()
    with pytest.raises(KeyboardInterrupt), threads.background_threads() as background:
        background.submit(was_dropped.wait, 60)
        waiting = background.submit(int)
        waiting.add_done_callback(lambda _: was_dropped.set())
        raise KeyboardInterrupt
    assert waiting.cancelled()


def test_an_evaluation_has_the_same_tables_when_its_variables_are_on_threads(tmp_path, monkeypatch):
    trials, subjects = study(2, people=60, rows=30_000, digits=9, failed=0.02, gap=0.5)
    plan = plan_for(tmp_path, trials, subjects, {"value": 1.5}, comparisons={"failures": "non_match"})
    monkeypatch.setattr(sweep, "_PEOPLE_AT_ONCE", 1)
    one_by_one = evenmatch.evaluate(plan)
    monkeypatch.setattr(threads, "_FEWEST_PEOPLE_FOR_THREADS", 0)
    on_threads = evenmatch.evaluate(plan)
    for table in ("rates", "differentials", "cross_group", "scores", "sweep", "robustness", "accuracy"):
        assert len(getattr(on_threads, table))
        assert getattr(on_threads, table).equals(getattr(one_by_one, table))
