"""The demo: a synthetic study in which known gaps between groups have been planted, for `evenmatch demo` to find."""

from pathlib import Path

from evenmatch.synthetic.demo import demo_plan, demo_tables
from evenmatch.synthetic.files import write_study
from evenmatch.synthetic.study import PLAN


def write_demo(folder: Path) -> Path:
    """Write the demo's plan and input files to a folder, and return the path of the plan."""
    write_study(folder, {PLAN: demo_plan(), **demo_tables()})
    return folder / PLAN
