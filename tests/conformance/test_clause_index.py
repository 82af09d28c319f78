import csv
import pkgutil

from evenmatch.conformance.table import REQUIREMENTS
from tests.conformance.clause_index import PAGE, ROOT, WORK, page

IDS = [id for ids, _, _ in WORK for id in ids.split()]


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "Run: python -m tests.conformance.clause_index"


def test_every_requirement_function_and_test_that_it_names_exists():
    assert set(IDS) <= set(REQUIREMENTS)
    assert len(set(IDS)) == len(IDS)
    for _, function, test in WORK:
        assert callable(pkgutil.resolve_name("evenmatch.{}:{}".format(*function.rsplit(".", 1))))
        file, _, name = test.partition("::")
        assert f"\ndef {name}(" in (ROOT / "tests" / file).read_text(encoding="utf-8"), test


def test_whatever_is_to_be_computed_names_its_function(shared_data):
    with (shared_data.parent / "requirements.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["treatment"] == "computed" and row["clause"] != "deck"]
    assert [row["id"] for row in rows if row["id"] not in IDS] == []
