"""A whole synthetic study: people, systems, the truth and a plan."""

from collections.abc import Callable, Mapping
from pathlib import Path
from string import ascii_lowercase

import polars as pl

from evenmatch.synthetic.comparisons import comparisons, group_thresholds
from evenmatch.synthetic.embeddings import embeddings
from evenmatch.synthetic.files import Content, SimulatedSystem, write_study
from evenmatch.synthetic.gate import PLAN_SECTIONS, gate
from evenmatch.synthetic.people import BINS, People
from evenmatch.synthetic.searches import searches
from evenmatch.synthetic.settings import Settings
from evenmatch.synthetic.transactions import transactions
from evenmatch.synthetic.truth import truth_table

PLAN = "plan.toml"
_KINDS: Mapping[str, Callable[[Settings, People, int, str], SimulatedSystem]] = {
    "comparisons": comparisons,
    "group_thresholds": group_thresholds,
    "searches": searches,
    "transactions": transactions,
    "embeddings": embeddings,
    "gate": gate,
}
_EVALUATIONS = {"transactions": "scenario", "gate": "operational"}


def write_simulation(settings: Settings, folder: Path) -> tuple[list[str], pl.DataFrame]:
    """The names of the files that were written, and the truth."""
    people = People.draw(
        settings.subjects, settings.groups, settings.continuous or settings.kind == "gate", settings.seed
    )
    systems = {
        name: _KINDS[settings.kind](settings, people, number, name)
        for number, name in enumerate(ascii_lowercase[: settings.systems])
    }
    truth = truth_table({name: system.truth for name, system in systems.items()})
    columns = {name: column for system in systems.values() for name, column in system.columns.items()}
    files: dict[str, Content] = {
        PLAN: "\n".join([*_sections(settings, people), *(system.plan for system in systems.values())]),
        f"subjects.{settings.format}": [people.table().with_columns(**columns)],
        "truth.csv": [truth],
    }
    for system in systems.values():
        files |= system.files
    write_study(folder, files)
    return list(files), truth


def _sections(settings: Settings, people: People) -> list[str]:
    sections = [
        "# Synthetic data from `evenmatch simulate`. The true values are in truth.csv.\n"
        f'format = 1\ntitle = "Synthetic {settings.kind.replace("_", " ")}"\n'
        f'evaluation = "{_EVALUATIONS.get(settings.kind, "technology")}"\n',
        f'[subjects]\npath = "subjects.{settings.format}"\n',
    ]
    for name in people.groups:
        keys = f"bins = {list(BINS[name])}\n" if name in BINS else 'kind = "other"\n' * (name == "region")
        sections.append(f"[variables.{name}]\n{keys}")
    if settings.kind == "gate":
        sections.append(PLAN_SECTIONS)
    elif len(people.crossed) > 1:
        sections.append('[[intersections]]\nof = ["sex", "region"]\n')
    return sections
