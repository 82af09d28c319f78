"""An error keeps its parts, and `compare` words them for a user who has no plan."""

import pickle

import pytest

import evenmatch
from evenmatch.errors import InputError


def test_an_error_keeps_its_parts_on_the_way_from_a_worker():
    error = pickle.loads(pickle.dumps(InputError("a.csv: it is odd.", "Set a.sheet.", key="a.sheet")))
    assert str(error) == "a.csv: it is odd. Set a.sheet."
    assert (error.problem, error.remedy, error.key) == ("a.csv: it is odd.", "Set a.sheet.", "a.sheet")


@pytest.mark.parametrize(
    ("content", "ending"),
    [
        (b"", "or none near its start. Check the file."),
        ("system,FMR.Женщины\na,0.1\n".encode("cp1251"), "as UTF-8 CSV, with decimal points."),
        (b"system,FMR.F\na,2\n", "or end the column's name with (%)."),
    ],
)
def test_compare_changes_only_a_remedy_that_needs_a_plan(tmp_path, content, ending):
    path = tmp_path / "TABLE.csv"
    path.write_bytes(content)
    with pytest.raises(InputError) as refusal:
        evenmatch.compare(path)
    assert str(refusal.value).endswith(ending)
