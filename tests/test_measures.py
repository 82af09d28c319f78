"""The public formulas, and the examples in docstrings, whose values were worked out by hand."""

import doctest
import math
import pkgutil
from importlib import import_module

import pytest

from evenmatch import InputError, measures, stats

MODULES = [measures.__name__, *(found.name for found in pkgutil.walk_packages(stats.__path__, "evenmatch.stats."))]


def test_the_examples_run():
    outcomes = {name: doctest.testmod(import_module(name)) for name in MODULES}
    assert [name for name, outcome in outcomes.items() if outcome.failed] == []
    assert sum(outcome.attempted for outcome in outcomes.values()) >= len(measures.__all__)


@pytest.mark.parametrize("name", measures.__all__)
def test_every_public_formula_has_an_example(name):
    assert ">>> " in getattr(measures, name).__doc__


def test_max_over_min_at_zero_and_on_bad_rates():
    assert measures.max_over_min([0, 0.1, 0.2]) == math.inf
    assert math.isnan(measures.max_over_min([0, 0]))
    with pytest.raises(InputError, match="not a fraction"):
        measures.max_over_min([1, 2])
