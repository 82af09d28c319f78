import contextlib

import pytest

from evenmatch import evaluate
from tests.conformance.helpers import full_plan, write_study


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("study")
    write_study(path)
    return path


@pytest.fixture(scope="session")
def run(folder):
    """Evaluate a plan, given as a mapping, on the study's files."""

    def results_of(plan):
        with contextlib.chdir(folder):
            return evaluate(plan)._results

    return results_of


@pytest.fixture(scope="session")
def full(run):
    return run(full_plan())
