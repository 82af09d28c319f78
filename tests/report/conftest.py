import pytest

import evenmatch
from tests.demo import demo_folder
from tests.report.helpers import HOSTILE, render, write_study


@pytest.fixture(scope="session")
def demo_plan(tmp_path_factory):
    return demo_folder(tmp_path_factory.getbasetemp()) / "plan.toml"


@pytest.fixture(scope="session")
def demo(demo_plan):
    return evenmatch.load(demo_plan.parent)._results


@pytest.fixture(scope="session")
def demo_files(demo):
    return render(demo, ["html", "pdf"])


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    statements = "title = '</title><script>alert(2)</script>'\nobjectives = '#panic(\"x\") $a^2$ *b* <b>c</b>'"
    statements += "\n[analysis]\nskip = ['scores', 'robustness']"
    return evenmatch.evaluate(write_study(tmp_path_factory.mktemp("hostile"), HOSTILE, plan=statements))._results


@pytest.fixture(scope="session")
def hostile_files(hostile):
    return render(hostile, ["html"])
