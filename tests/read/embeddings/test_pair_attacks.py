"""Attacks in a list of pairs of vectors. The expected counts are read off the small list."""

import polars as pl

from evenmatch import evaluate


def test_the_attacks_of_a_pair_list_are_counted_by_species():
    vectors = pl.DataFrame(
        {
            "sample": ["a1", "a2", "b1", "b2"],
            "subject": ["a", "a", "b", "b"],
            "vector": [[1.0, 0.0], [1.0, 0.1], [0.0, 1.0], [0.1, 1.0]],
        }
    )
    rows = [("a1", "a1", None), ("a2", "a1", None), ("a2", "a1", "mask"), ("a2", "b1", "print"), ("b2", "a1", "print")]
    pairs = pl.DataFrame(rows, ["probe", "reference", "attack_type"], orient="row")
    system = {"embeddings": {"path": vectors, "trials": "pair_list", "pairs": pairs}}
    strata = evaluate({"format": 1, "threshold": {"value": 0.5}, "systems": {"a": system}}).strata
    by_species = strata.filter(metric="iapar", by="attack_type").select("level", "errors", "trials")
    assert sorted(by_species.rows()) == [("mask", 1, 1), ("print", 0, 2)]
