"""A draft as it grows: its keys, those left open, and what the user is told."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

Keys = dict[str, object]


class Noted(NamedTuple):
    """A value with a remark beside it."""

    value: object
    note: str


class Assumed(Noted):
    """A likely value that the data do not prove. Its remark is printed too."""


class Open(Noted):
    """A key that the files do not settle. It is written as a placeholder that no run accepts.

    Its value only stands in while the rest of the draft is made.
    """


@dataclass
class Draft:
    systems: dict[str, dict[str, Keys]] = field(default_factory=dict)
    threshold: Keys = field(default_factory=dict)
    subjects: Keys = field(default_factory=dict)
    samples: Keys = field(default_factory=dict)
    conditions: dict[str, Keys] = field(default_factory=dict)
    monitor: Keys = field(default_factory=dict)
    variables: dict[str, Keys] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def tables(self) -> Keys:
        return {name: keys for name, keys in vars(self).items() if keys and name != "notes"}

    def add_system(self, name: str, parts: dict[str, Keys]) -> None:
        names = (name if number == 1 else f"{name}-{number}" for number in range(1, len(self.systems) + 2))
        self.systems[next(free for free in names if free not in self.systems)] = parts

    def note_unused(self, file: str, columns: Iterable[str]) -> None:
        if unused := list(columns):
            self.notes.append(f"These columns of {file} are not used: {listing(unused)}.")

    @property
    def open_keys(self) -> set[str]:
        """Their own names, without those of their tables."""
        return {key.rpartition(".")[2] for key, entry in _entries(self.tables, "") if isinstance(entry, Open)}

    def marked(self, kind: type[Noted]) -> list[str]:
        """Each such key with its remark. Keys with the same remark are named together."""
        keys: dict[str, list[str]] = {}
        for key, entry in _entries(self.tables, ""):
            if isinstance(entry, kind):
                keys.setdefault(entry.note, []).append(key)
        return [f"{listing(names, 3)}: {note}" for note, names in keys.items()]


def _entries(keys: Mapping[str, object], prefix: str) -> Iterator[tuple[str, object]]:
    for key, entry in keys.items():
        yield from _entries(entry, f"{prefix}{key}.") if isinstance(entry, dict) else [(prefix + key, entry)]


def plain(keys: Mapping[str, object]) -> Keys:
    """Without remarks."""
    values = {key: entry.value if isinstance(entry, Noted) else entry for key, entry in keys.items()}
    return {key: plain(value) if isinstance(value, dict) else value for key, value in values.items()}


def path_or_keys(keys: Keys) -> object:
    """A table that needs only its path is written as that path."""
    return keys if len(keys) > 1 else keys["path"]


def listing(names: Iterable[str], most: int = 20) -> str:
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most:,} more" if len(every) > most else "")
