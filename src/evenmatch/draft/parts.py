"""Which files are different systems, and which are the parts of one system's table.

Files with the same columns are told apart by their paths. Each path is cut into *pieces*, which are its words and the
marks between them, and a *position* is an index into the pieces. A piece that differs from file to file may be a
*label*, which says whether the trials are mated (`genuine.txt`), a *group* of a demographic variable (`female.csv`),
the number or date of a *part* (`day3.csv`), or else the name of a system. Other terms used here:

- A `FilePreview` holds some rows of a file. Its `length` is the number of rows in the whole file, and its `extra_keys`
  are settings for reading it in the plan, the TOML file that is being drafted.
- An `Open` setting is a question that the user must answer.
- `name_for_values` guesses what some values are of: "sex" for F and M, or "instance" for left and right.
"""

import glob
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations, product
from pathlib import Path
from typing import NamedTuple

import polars as pl

from evenmatch.draft.files import FilePreview
from evenmatch.draft.keys import Draft, Open, comma_list
from evenmatch.draft.patterns import escaped
from evenmatch.draft.roles import id_columns, score_columns
from evenmatch.read.formats.batch import YES_NO_WORDS
from evenmatch.read.formats.several_files import find_copies
from evenmatch.read.people.ids import normalise_numbers
from evenmatch.read.trials.model import NON_MATED
from evenmatch.vocabulary import name_for_values, name_suggests, normalised_name

# A word for a kind of trial within a path, which may be in the plural. The longest words are tried first.
_LABEL_WORDS = sorted((word for word in YES_NO_WORDS if re.fullmatch(r"[a-z][-a-z_ ]{2,}", word)), key=len)[::-1]
_LABEL = re.compile(rf"(?<![a-z])({'|'.join(_LABEL_WORDS)}|spoof|attack)(?=(?:e?s)?(?![a-z]))", re.IGNORECASE)
_LABEL_PLACE = "\0"  # This stands for the label in a path, so that files of different labels compare as equal there.

_MOST_PATHS_LISTED = 3  # The plan gives more paths than this as a pattern with a `*`, where one fits.
_MOST_FILES_COMPARED = 12  # The most files that are searched for trials in common.


class _CutFile(NamedTuple):
    """A file, with its path cut into as many pieces as those of the files that it is compared with."""

    preview: FilePreview
    pieces: list[str]
    label: str | None
    """The word of its path that says which kind of trial it holds, where the files are divided so."""

    def piece_in_context(self, position: int, before: int = 2) -> str:
        """Return the piece at a position, joined to the `before` pieces that precede it.

        By default those are a word and a mark, so that the piece `3` gives `model_3`.
        """
        return "".join(self.pieces[max(position - before, 0) : position + 1])


def tables_of_systems(files: Sequence[FilePreview], plan_folder: Path, draft: Draft) -> list[FilePreview]:
    """Return one table for each system, in which any files that are parts of that system's results are stacked.

    Files of the same trials are different systems. Where the division is a guess, a note is added to the draft.
    """
    files_by_shape: dict[object, list[FilePreview]] = defaultdict(list)
    shape_of_series: dict[str, object] = {}
    for file in files:
        # Only files of one shape, that is with the same known format and the same columns, can be parts of one table.
        # An OpenBR matrix or a workbook's sheet is never a part, so it is its own shape.
        stands_alone = file.form == "openbr" or bool(file.sheet)
        shape: object = file if stands_alone else (file.layout, frozenset(map(normalised_name, file.columns)))
        # A log may gain a column from one month to the next. So files whose paths have a date, and differ only in
        # their digits, all take the shape of the first of them.
        if not file.made_up_header and re.search(r"20\d\d\D?[01]\d", file.path):
            shape = shape_of_series.setdefault(_without_digits(file.path), shape)
        files_by_shape[shape].append(file)

    tables = []
    for alike in files_by_shape.values():
        tables += alike if len(alike) == 1 else _tables_of_alike_files(alike, plan_folder, draft)
    rename_namesakes(tables)
    return tables


def rename_namesakes(systems: Sequence[FilePreview]) -> None:
    """Rename, in place, systems that share a name: after their folders if those differ, or else their files' names."""
    for name, count in Counter(system.name for system in systems).items():
        if count == 1:
            continue
        namesakes = [system for system in systems if system.name == name]
        folders = [Path(system.path).parent.name for system in namesakes]
        for system, folder in zip(namesakes, folders, strict=True):
            system.name = folder if folder and len(set(folders)) == count else Path(system.path).name


def _tables_of_alike_files(previews: list[FilePreview], plan_folder: Path, draft: Draft) -> list[FilePreview]:
    """Return one table for each system among several files with the same columns."""
    files = _cut_paths(previews)
    positions = range(len(files[0].pieces))
    varying = [position for position in positions if len(set(_pieces_at(files, position))) > 1]
    variable_at = _variables_in_paths(files, varying)
    system_positions = _system_positions(files, [position for position in varying if position not in variable_at])

    systems: dict[str, list[_CutFile]] = defaultdict(list)
    for file in files:
        systems["-".join(file.pieces[position] for position in system_positions)].append(file)

    if len(systems) > 1:
        previews_by_system = [_previews_of(parts) for parts in systems.values()]
        if _are_named_as_systems(files, system_positions) or _may_be_systems(previews_by_system, plan_folder):
            if len({_total_length(parts) for parts in previews_by_system}) > 1:
                draft.notes.append(
                    f"{comma_list(systems)} are taken for systems, though they differ in length. If they are parts "
                    "of one system's trials, list them all in its `path`."
                )
        else:
            # The files are one system's. If they have no ids, the piece that tells them apart may be a group.
            if len(system_positions) == 1 and "group" not in variable_at.values() and not id_columns(previews[0]):
                variable_at[system_positions[0]] = "group"
            systems = {"": files}  # With an empty name, the table is named after its files.
    return [_table_of_system(name, parts, variable_at, plan_folder, draft) for name, parts in systems.items()]


def _previews_of(files: Sequence[_CutFile]) -> list[FilePreview]:
    """Return the preview of each file."""
    return [file.preview for file in files]


def _pieces_at(files: Sequence[_CutFile], position: int) -> list[str]:
    """Return the piece of each file's path at this position."""
    return [file.pieces[position] for file in files]


def _total_length(files: Sequence[FilePreview]) -> int:
    """Return the number of rows in all the files together."""
    return sum(file.length for file in files)


def _without_digits(path: str) -> str:
    """Return a path with its digits removed, so that `day1.csv` equals `day2.csv`."""
    return re.sub(r"\d+", "", path)


# ---- Reading the paths


def _cut_paths(files: Sequence[FilePreview]) -> list[_CutFile]:
    """Return the files with their paths cut into pieces, the same number for each.

    The pieces are words and marks. If that gives the paths different numbers of pieces, each is cut instead into the
    start that all share, the middle that differs, and the end that all share.
    """
    labels = _labels_in_paths(files)
    paths = []
    for file, label in zip(files, labels, strict=True):
        paths.append(_LABEL_PLACE.join(file.path.rsplit(label, 1)) if label else file.path)
    pieces = [re.split(rf"([^\W_]+|{_LABEL_PLACE})", path) for path in paths]
    if len(set(map(len, pieces))) > 1:
        # Two empty pieces are put first, since the checks on a piece look at the two pieces before it.
        pieces = [["", "", *parts] for parts in _cut_around_difference(paths)]
    return [_CutFile(*fields) for fields in zip(files, pieces, labels, strict=True)]


def _labels_in_paths(files: Sequence[FilePreview]) -> list[str | None]:
    """Return the word in each file's path that says which kind of trial it holds, such as "genuine".

    It is the last such word in the path, leaving out any that every path has. All the results are None unless every
    file has such a word, at least one of the words means non-mated, and the files have no column `mated`.
    """
    no_labels: list[str | None] = [None] * len(files)
    words_by_file = [_LABEL.findall(file.path) for file in files]
    in_every_path = set.intersection(*map(set, words_by_file))
    labels = []
    for words in words_by_file:
        telling = [word for word in words if word not in in_every_path]
        if not telling:
            return no_labels
        labels.append(telling[-1])
    if "mated" in files[0].columns or not any(YES_NO_WORDS.get(label.casefold()) == NON_MATED for label in labels):
        return no_labels
    return labels


def _common_start(texts: Sequence[str]) -> str:
    """Return the longest text with which all of these start."""
    start = ""
    for characters in zip(*texts, strict=False):
        if len(set(characters)) > 1:
            break
        start += characters[0]
    return start


def _cut_around_difference(paths: Sequence[str]) -> list[tuple[str, str, str]]:
    """Return each path as the start that all share, the whole words that differ, and the end that all share."""

    def shared_length(texts: Sequence[str]) -> int:
        """Return the length of the start that all the texts share, cut back so that it does not end within a word."""
        return len(re.sub(r"[^\W_]+$", "", _common_start(texts)))

    start = shared_length(paths)
    end = shared_length([path[start:][::-1] for path in paths])
    return [(path[:start], path[start : len(path) - end], path[len(path) - end :]) for path in paths]


def _variables_in_paths(files: Sequence[_CutFile], positions: Sequence[int]) -> dict[int, str]:
    """Return those of the positions whose pieces are groups, such as F and M, each with its variable's name.

    A variable that the files already have as a column is left out. If a variable is at two positions, the later is
    kept.
    """
    columns = set(map(normalised_name, files[0].preview.columns))
    position_of = {}
    for position in positions:
        name = name_for_values(_pieces_at(files, position))
        if name and name != "instance" and name not in columns:
            position_of[name] = position
    return {position: name for name, position in position_of.items()}


def _system_positions(files: Sequence[_CutFile], positions: list[int]) -> list[int]:
    """Return those of the varying positions that may name a system, and not a part.

    A year usually names a part, but may name a system if it is the only position given.
    """
    if len(positions) == 1 and all(re.fullmatch(r"(19|20)\d\d", piece) for piece in _pieces_at(files, positions[0])):
        return positions
    return [position for position in positions if not _tells_parts_apart(files, position)]


def _tells_parts_apart(files: Sequence[_CutFile], position: int) -> bool:
    """Return whether this piece of the paths is a date, a partition such as `site=a`, or the number of a part.

    A partition that names a system, such as `model=a`, does not count. A bare number counts only after a word such as
    `part` or `day`, or as part of a date.
    """
    for file in files:
        if "=" in file.pieces[position - 1] and name_suggests(file.piece_in_context(position), "system"):
            return False
    if any("=" in "".join(file.pieces[:position]) for file in files):
        return True
    pieces = _pieces_at(files, position)
    if any(name_suggests(piece, "system") for piece in pieces):
        return False
    if not (all(name_suggests(piece, "part") for piece in pieces) or all(piece.isdigit() for piece in pieces)):
        return False
    contexts = [file.piece_in_context(position, before=4).rpartition("/")[2] for file in files]
    return all(name_suggests(context, "part") for context in contexts)


def _are_named_as_systems(files: Sequence[_CutFile], positions: Sequence[int]) -> bool:
    """Return whether each of these pieces, or the word before it, speaks of a system, as in `model_3`.

    The first word of a path has no word before it, and never counts.
    """
    return all(
        position >= 2 and name_suggests(file.piece_in_context(position), "system")
        for file, position in product(files, positions)
    )


# ---- Comparing the contents


def _may_be_systems(file_sets: Sequence[Sequence[FilePreview]], plan_folder: Path) -> bool:
    """Return whether these sets of files should stay apart as systems, and not be joined as parts of one.

    Keeping files apart gives no wrong number, so they are joined only on evidence that they hold different trials:

    - Without ids, the evidence is that the sets have several files each, and the first two sets' scores do not
      correlate.
    - With ids, it is that the paths differ only in their digits, and the files share hardly any trials.
    """
    first_files = [files[0] for files in file_sets]
    ids = id_columns(first_files[0])
    if not ids:
        return len(file_sets[0]) == 1 or _scores_go_together(file_sets[0], file_sets[1])

    on_disk = {plan_folder / file.path: file for file in sorted(first_files, key=lambda file: len(file.path))}
    # With None for every path, the files are told apart by their content alone.
    copies = find_copies({path: None for path in on_disk if path.is_file()})
    originals = [file for path, file in on_disk.items() if path not in copies][:_MOST_FILES_COMPARED]
    differ_only_in_numbers = len({_without_digits(file.path) for file in originals}) <= 1
    if len(originals) == 1 or not differ_only_in_numbers:
        return True

    # Numbered parts may share people, as long as they share no trials.
    names = [name for name, column in first_files[0].columns.items() if column in ids or column.dates is not None]
    names = [name for name in names if all(name in file.columns for file in originals)]
    return not names or _share_trials(originals, names)


def _share_trials(files: Sequence[FilePreview], columns: Sequence[str]) -> bool:
    """Return whether some two files have over 5% of their trials in common. These columns identify a trial."""
    trials_by_file = []
    for file in files:
        trials = pl.DataFrame({name: normalise_numbers(file.rows[name]) for name in columns})
        trials_by_file.append(trials.hash_rows().unique())
    return any(
        first.is_in(second.implode()).sum() / min(len(first), len(second)) > 0.05
        for first, second in combinations(trials_by_file, 2)
    )


def _scores_go_together(first_files: Sequence[FilePreview], second_files: Sequence[FilePreview]) -> bool:
    """Return whether two sets of files without ids seem to hold two systems' scores on the same trials.

    The sets must have files of the same lengths, and some file of each must have scores that correlate row by row:
    Spearman's coefficient must be more than four standard errors from 0.
    """
    if sorted(file.length for file in first_files) != sorted(file.length for file in second_files):
        return False
    for first_file, second_file in product(first_files, second_files):
        first_scores = score_columns(first_file)
        second_scores = score_columns(second_file)
        if not first_scores or not second_scores or len(first_file.rows) != len(second_file.rows):
            continue
        rows = pl.DataFrame([first_scores[0].numbers, second_scores[0].numbers], ["a", "b"]).drop_nans()
        correlation = rows.select(pl.corr("a", "b", method="spearman")).item() or 0
        # For unrelated scores, its standard error is about one over the root of their number.
        if abs(correlation) * len(rows) ** 0.5 > 4:
            return True
    return False


# ---- Joining the parts


def _table_of_system(
    name: str, files: Sequence[_CutFile], variable_at: dict[int, str], plan_folder: Path, draft: Draft
) -> FilePreview:
    """Return the files of one system as one table, with the settings that read its groups and labels from the paths.

    `variable_at` gives the name of the variable at each position of the paths that holds groups. If `name` is empty,
    the table is named after the start that its files' names share. A single file is returned as it is.
    """
    if len(files) == 1:
        return files[0].preview
    path_columns = {variable: _pieces_at(files, position) for position, variable in variable_at.items()}
    if labels := [file.label for file in files if file.label]:
        path_columns["mated"] = labels

    table = stacked(_previews_of(files), path_columns)
    if name:
        table.name = name
    if pattern := _glob_for(table.paths, plan_folder):
        table.extra_keys["path"] = pattern
    if path_columns:
        table.extra_keys["path_pattern"] = _path_pattern(files, variable_at, path_columns)
    else:
        draft.notes.append(f"{comma_list(table.paths, most=3)} are read as parts of one table.")
    return table


def stacked(files: Sequence[FilePreview], path_columns: dict[str, list[str]]) -> FilePreview:
    """Return several files as one table of the columns that they all have.

    It gains the `path_columns`, which have one value for each file, and a column for each folder such as `site=a`.
    """
    first = files[0]
    spelling = {normalised_name(name): name for name in first.columns}
    shared = [
        name
        for name in first.columns
        if all(normalised_name(name) in map(normalised_name, file.columns) for file in files)
    ]
    frames = []
    for number, file in enumerate(files):
        rows = file.rows.rename(lambda name: spelling.get(normalised_name(name), name)).select(shared)
        added = dict(re.findall(r"([^/=]+)=([^/]*)/", file.path))
        added |= {name: values[number] for name, values in path_columns.items()}
        frames.append(rows.with_columns(pl.lit(value).alias(name) for name, value in added.items()))
    common_name = re.sub(r"[\W\d_]+$", "", _common_start([file.name for file in files]))
    return FilePreview(
        paths=tuple(file.path for file in files),
        rows=pl.concat(frames, how="diagonal"),
        length=_total_length(files),
        layout=first.layout,
        made_up_header=first.made_up_header,
        name=common_name if 1 < len(common_name) < 30 else "system",
        assigned_columns=first.assigned_columns,
        stacked_files=tuple(files),
    )


def _path_pattern(
    files: Sequence[_CutFile], variable_at: dict[int, str], path_columns: dict[str, list[str]]
) -> str | Open:
    """Return the plan's `path_pattern`, the regular expression that takes groups and labels out of the paths.

    It is `Open` if the supposed groups have unfamiliar names, since they could be systems.
    """

    def any_of(values: Sequence[str]) -> str:
        """Return a regular expression that matches any of these values."""
        longest_first = sorted(set(values), key=lambda value: (-len(value), value))
        return "|".join(map(escaped, longest_first))

    label_group = f"(?P<mated>{any_of(path_columns.get('mated', []))})"
    expressions = []
    for position in range(len(files[0].pieces)):
        pieces = _pieces_at(files, position)
        if position in variable_at:
            expression = f"(?P<{variable_at[position]}>{any_of(pieces)})"
        elif len(set(pieces)) == 1:
            expression = escaped(pieces[0])
        else:
            expression = "[^/]*"
        expressions.append(expression.replace(_LABEL_PLACE, label_group))
    first_group = next((position for position, expression in enumerate(expressions) if "(?P<" in expression), 0)
    pattern = "".join(expressions[first_group:]) + "$"

    groups = path_columns.get("group")
    if groups and not name_for_values(groups):
        return Open(
            pattern,
            f"are {comma_list(sorted(set(groups)))} groups of people? If so, write '{pattern}'. If they are systems, "
            "run init on the files of each alone",
        )
    return pattern


def _glob_for(paths: Sequence[str], plan_folder: Path) -> str | None:
    """Return a pattern with a `*` to stand for a long list of paths, if it matches these files and no others."""
    before, differing, after = _cut_around_difference(paths)[0]
    if len(paths) <= _MOST_PATHS_LISTED or not differing:
        return None
    pattern = f"{glob.escape(before)}*{glob.escape(after)}"
    matched = glob.glob(pattern, root_dir=plan_folder)  # noqa: PTH207  # A plan's paths are expanded by this call.
    if sorted(Path(path).as_posix() for path in matched) == sorted(paths):
        return pattern
    return None
