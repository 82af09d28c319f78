"""Ways to cut sample ids into fields, one of which may name the person."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

_SEPARATORS = ("_", "-", ".", " ", "_-")
_MOST_FIELDS = 6


def escaped(text: str) -> str:
    return re.sub(r"([\\.+*?()|\[\]{}^$])", r"\\\1", text)


@dataclass(frozen=True)
class Cut:
    fields: tuple[tuple[str, str], ...]
    """The expression of each field, and of what follows it."""
    start: str = "^"

    def apply(self, ids: pl.Series) -> list[pl.Series]:
        pattern = self.start + "".join(f"({field}){after}" for field, after in self.fields)
        distinct = ids.unique()
        found = distinct.str.extract_groups(pattern).struct.unnest()
        return [ids.replace_strict(distinct, field, return_dtype=pl.String) for field in found]

    def spans(self) -> Iterator[range]:
        """Each field alone, and then with those before it."""
        yield from (range(at, at + 1) for at in range(len(self.fields)))
        yield from (range(first, at + 1) for at in range(1, len(self.fields)) for first in {0, at - 1})

    def pattern(self, person: range, names: Mapping[int, str] | None = None) -> str:
        names, parts = names or {}, [self.start]
        needed = len(self.fields) if self.fields[-1][1].endswith("$") else max([person[-1], *names]) + 1
        for at, (field, after) in enumerate(self.fields[:needed]):
            opening = ("(?P<subject>" if names else "(") * (at == person[0])
            # Neighbouring fields of one name, such as a hand and a finger, make one group.
            opening += f"(?P<{names[at]}>" if at in names and names.get(at - 1) != names[at] else ""
            closing = ")" * ((at in names and names.get(at + 1) != names[at]) + (at == person[-1]))
            parts += [opening, field, closing, after]
        return "".join(parts)


def cuts(ids: pl.Series) -> Iterator[Cut]:
    """By folders, and then by what separates the parts of a file's name."""
    ids = ids.drop_nulls().unique(maintain_order=True).head(20_000)
    slash = r"/\\" if ids.str.contains("\\", literal=True).any() else "/"
    depths = ids.str.count_matches(f"[{slash}]").to_list()
    folder = (f"[^{slash}]" + "+*"[bool(ids.str.contains(f"^[{slash}]").any())], f"[{slash}]" if slash[1:] else "/")
    folders, start = (folder,) * min(depths, default=0), "^"
    if folders:
        yield Cut(folders)
    if len(set(depths)) > 1:
        if folders:
            yield Cut((*folders[:2], (f"[^{slash}]+", "$")), "")
        folders, start = (), f"^(?:.*[{slash}])?"
    names = ids.str.replace(f"^.*[{slash}]", "")
    inside = slash if any(depths) else ""
    for marks in _SEPARATORS:
        counts = names.str.count_matches(f"[{marks}]").to_list()
        if min(counts, default=0) and all(names.str.contains(mark, literal=True).any() for mark in marks):
            field = (f"[^{inside}{marks}]+", f"[{marks}]" if marks[1:] else escaped(marks))
            last = (f"[^.{inside}{marks.strip('.')}]+", "")
            yield Cut((*folders, *[field] * min(*counts, _MOST_FIELDS), last), start)
            if len(set(counts)) > 1:
                yield Cut((*folders, (f"[^{slash}]+", f"{field[1]}{field[0]}$")), start)
    if names.str.contains(r"^[A-Za-z]*\d+[A-Za-z]").all():
        yield Cut((*folders, (r"[A-Za-z]*\d+", ""), ("[A-Za-z]+", "")), start)
    elif names.str.contains(r"^[A-Za-z]*\d+").all():
        yield Cut((*folders, (r"[A-Za-z]*\d+", "")), start)
    if names.n_unique() and not names.str.contains(r"[_.-]").all():
        # Ids of people on one side, and of their samples on the other.
        yield from (Cut((*folders, (f"[^{inside}{mark}]+", "")), start) for mark in "_-.")
