"""Corrections of 1:N searches. The expected counts come from plain loops over tables that were corrected by hand."""

import polars as pl
import pytest

from evenmatch.result.study import LedgerRow
from tests.analysis.identification.helpers import Case, counts, frame, measure, reaching, rows
from tests.analysis.identification.test_suspects import STRAY, STRAY_LIKE, THRESHOLD, planted, written

MERGED = {"p40": "p00", "p02": "p42", "p11": "p10"}
EXCLUDED_PEOPLE = ("p04", "p46")
EXCLUDED_SAMPLES = {"p14-0": "p14", "r-p08": "p08", "second-p05": "p05"}


def corrected_by_hand(case):
    def kept(owners):
        return {
            sample: STRAY_LIKE if sample == STRAY else MERGED.get(person, person)
            for sample, person in owners.items()
            if person not in EXCLUDED_PEOPLE and sample not in EXCLUDED_SAMPLES
        }

    gallery, searches = kept(case.gallery), kept(case.searches)
    candidates = [row for row in case.candidates if row[0] in searches and row[1] in gallery]
    return Case(case.sex, gallery, searches, candidates)


@pytest.mark.parametrize("table", ["candidates", "scores"])
def test_corrections_reach_the_searches_the_gallery_and_the_candidates(tmp_path, table):
    case = planted()
    case.gallery = {reference: person or reference for reference, person in case.gallery.items()}
    plan = written(case, tmp_path, threshold={"value": THRESHOLD}, rank=1)
    if table == "scores":
        scores = frame(case.candidates, probe=str, reference=str, score=float).with_columns(
            probe_subject=pl.col("probe").replace(case.searches),
            reference_subject=pl.col("reference").replace(case.gallery),
        )
        scores.write_csv(tmp_path / "scores.csv")
        plan["systems"]["a"]["identification"] = {"scores": str(tmp_path / "scores.csv"), "rank": 1}
    corrections = [(person, None, "same_as", other) for person, other in MERGED.items()]
    corrections += [(person, None, "exclude", None) for person in EXCLUDED_PEOPLE]
    corrections += [(person, sample, "exclude", None) for sample, person in EXCLUDED_SAMPLES.items()]
    corrections += [("p12", STRAY, "same_as", STRAY_LIKE)]
    listed = frame(corrections, subject=str, sample=str, action=str, other=str)
    listed.with_columns(reason=pl.lit("Seen in the images.")).write_csv(tmp_path / "corrections.csv")
    plan["subjects"]["corrections"] = str(tmp_path / "corrections.csv")

    measured, expected = measure(plan), corrected_by_hand(case)
    for metric in ("fpir", "fnir", "misidentification"):
        for group in ("F", "M"):
            assert counts(measured, metric, group) == expected.count(metric, reaching(THRESHOLD), 1, group)
    sizes = {table: (len(expected.candidates), len(case.candidates))}
    if table == "candidates":
        sizes["searches"] = (len(expected.searches), len(case.searches))
        sizes["gallery"] = (len(expected.gallery), len(case.gallery))
    for name, (used, recorded) in sizes.items():
        ledger = {row.reason: row.rows for row in rows(measured, LedgerRow, table=name)}
        assert (ledger["used"], sum(ledger.values())) == (used, recorded)
