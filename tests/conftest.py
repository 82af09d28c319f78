import gc
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from evenmatch.cli import main
from evenmatch.tally import kernel  # noqa: F401  # Compiled here, so that no test sees the message on its stderr.

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # Thousands of small studies would each have the collector search the libraries' objects.


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public test data are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def cli():
    return lambda *arguments: CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)


@pytest.fixture(autouse=True)
def one_terminal_width(monkeypatch):
    """What a command prints must not depend on the window in which the tests run."""
    monkeypatch.setenv("COLUMNS", "100")
