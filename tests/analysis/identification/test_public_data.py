"""The 1:N results that bob's and pyeer's own tests and examples state."""

import pytest

from evenmatch.errors import InputError
from evenmatch.result.searches import GalleryRow, RankRow
from tests.analysis.identification.helpers import counts, measure, plan_of, rows


def bob(shared_data, name, layout="bob4", threshold=None, **keys):
    scores = {"path": str(shared_data / "bob" / "bob.bio.base" / name), "layout": layout}
    return measure(plan_of({"identification": {"scores": scores, **keys}}, threshold, None))


@pytest.mark.parametrize("columns", [4, 5])
def test_bob_cumulative_match(shared_data, columns):
    measured = bob(shared_data, f"scores-cmc-{columns}col.txt", f"bob{columns}", rank=1)
    assert counts(measured, "fnir") == (24, 100)
    assert [row.trials - row.errors for row in rows(measured, RankRow)][:5] == [76, 89, 96, 98, 100]
    assert [(row.references, row.subjects) for row in rows(measured, GalleryRow)] == [(20, 20)]


@pytest.mark.parametrize(("name", "misses", "alerts"), [("", 0, 0), ("-one-error", 1, 0), ("-two-errors", 1, 1)])
def test_bob_open_set(shared_data, name, misses, alerts):
    measured = bob(shared_data, f"scores-cmc-4col-open-set{name}.txt", threshold={"value": 0.5}, rank=1)
    assert (counts(measured, "fnir"), counts(measured, "fpir")) == ((misses, 7), (alerts, 2))


def test_bob_distances(shared_data):
    arguments = shared_data, "scores-nonorm-openset-dev", "bob4", {"target_fpir": 0.1}
    with pytest.raises(InputError, match='direction = "distance"'):
        bob(*arguments)
    measured = bob(*arguments, direction="distance")
    assert (counts(measured, "fnir")[1], counts(measured, "fpir")) == (50, (5, 50))


def test_pyeer(shared_data):
    folder = shared_data / "pyeer"
    scores = {"path": "exp1_scores.txt", "layout": "pyeer", "true_pairs": "exp1_tp.txt"}
    measured = measure(plan_of({"identification": {"scores": scores, "rank": 1}}, None, None), folder)
    assert counts(measured, "fnir") == (85 - 21, 85)
    assert rows(measured, GalleryRow)[0].references == 257
