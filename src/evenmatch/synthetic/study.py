"""Writing a whole synthetic study: its people, each system's data, the true values, and a plan that evaluates it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from string import ascii_lowercase

import polars as pl

from evenmatch.synthetic.attempts import PHONE_PLAN_SECTION, simulate_attempts
from evenmatch.synthetic.comparisons import simulate_comparisons, simulate_group_thresholds
from evenmatch.synthetic.embeddings import simulate_embeddings
from evenmatch.synthetic.files import FileContent, SimulatedSystem, write_study
from evenmatch.synthetic.gate import GATE_PLAN_SECTIONS, simulate_gate
from evenmatch.synthetic.people import BIN_EDGES, SyntheticPeople
from evenmatch.synthetic.searches import simulate_searches
from evenmatch.synthetic.settings import SimulationSettings
from evenmatch.synthetic.transactions import simulate_transactions
from evenmatch.synthetic.truth import truth_table

PLAN = "plan.toml"
_SIMULATORS: Mapping[str, Callable[[SimulationSettings, SyntheticPeople, int, str], SimulatedSystem]] = {
    "comparisons": simulate_comparisons,
    "group_thresholds": simulate_group_thresholds,
    "searches": simulate_searches,
    "transactions": simulate_transactions,
    "embeddings": simulate_embeddings,
    "gate": simulate_gate,
    "attempts": simulate_attempts,
}
"""For each kind of study, the function that simulates one system, given its position and its name."""
_EVALUATION_TYPES = {"transactions": "scenario", "attempts": "scenario", "gate": "operational"}
"""The plan's `evaluation` for each kind of study. A kind that is not listed is a "technology" evaluation."""


def write_simulation(settings: SimulationSettings, folder: Path) -> tuple[list[str], pl.DataFrame]:
    """Write a study into a folder, and return the names of its files and the content of truth.csv."""
    # A gate's planted effects depend on age and skin lightness, so its people always have them.
    continuous = settings.continuous or settings.kind == "gate"
    people = SyntheticPeople.draw(settings.subjects, cells=settings.groups, continuous=continuous, seed=settings.seed)
    simulate_system = _SIMULATORS[settings.kind]
    systems = {}
    for position, name in enumerate(ascii_lowercase[: settings.systems]):
        systems[name] = simulate_system(settings, people, position, name)

    plan_sections = _shared_plan_sections(settings, people)
    subjects = people.table()
    for system in systems.values():
        plan_sections.append(system.plan)
        subjects = subjects.with_columns(**system.columns)
    truth = truth_table({name: system.truth for name, system in systems.items()})

    files: dict[str, FileContent] = {
        PLAN: "\n".join(plan_sections),
        f"subjects.{settings.format}": [subjects],
        "truth.csv": [truth],
    }
    for system in systems.values():
        files |= system.files
    write_study(folder, files)
    return list(files), truth


def _shared_plan_sections(settings: SimulationSettings, people: SyntheticPeople) -> list[str]:
    """Return the sections of the plan that come before the systems, as TOML."""
    sections = [
        "# Synthetic data from `evenmatch simulate`. The true values are in truth.csv.\n"
        f'format = 1\ntitle = "Synthetic {settings.kind.replace("_", " ")}"\n'
        f'evaluation = "{_EVALUATION_TYPES.get(settings.kind, "technology")}"\n',
        f'[subjects]\npath = "subjects.{settings.format}"\n',
    ]
    for name in people.groups:
        section = f"[variables.{name}]\n"
        if name in BIN_EDGES:
            section += f"bins = {list(BIN_EDGES[name])}\n"
        elif name == "region":
            section += 'kind = "other"\n'
        sections.append(section)
    if settings.kind == "gate":
        sections.append(GATE_PLAN_SECTIONS)
    elif "region" in people.crossed:
        sections.append('[[intersections]]\nof = ["sex", "region"]\n')
    if settings.kind == "attempts":
        sections.append(PHONE_PLAN_SECTION)
    return sections
