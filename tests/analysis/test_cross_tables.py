"""Tables of people by two variables, against a count of one person at a time."""

from itertools import product

import numpy as np

from evenmatch.analysis.cross_tables import CrossTables
from evenmatch.read.people.population import Grouping


def test_every_table_is_the_count_of_its_people():
    generator = np.random.default_rng(0)
    groupings = [
        Grouping(f"v{number}", tuple(map(str, range(size))), generator.integers(size, size=200))
        for number, size in enumerate([1, 2, 3, 5, 8, 300, 2, 2])
    ]
    subjects = np.flatnonzero(generator.random(200) < 0.7)
    weights = generator.integers(1, 5, len(subjects)).astype(float)
    tables = CrossTables(groupings, subjects, weights)

    for columns, rows in product(groupings, groupings):
        expected = np.zeros((len(rows.labels), len(columns.labels)))
        for subject, weight in zip(subjects, weights, strict=True):
            expected[rows.codes[subject], columns.codes[subject]] += weight
        assert np.array_equal(tables.table(rows, columns), expected)
