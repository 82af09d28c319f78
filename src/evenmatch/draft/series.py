"""Files that belong together: the parts of one table, and scores with their key."""

import glob
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, permutations, product, takewhile
from pathlib import Path

import polars as pl

from evenmatch.draft.columns import Column
from evenmatch.draft.files import Seen, is_unnamed
from evenmatch.draft.keys import Draft, Keys, Open, listing
from evenmatch.draft.names import name_for, squashed, suggests
from evenmatch.draft.patterns import escaped
from evenmatch.draft.roles import id_columns, label_column, score_columns
from evenmatch.read.formats.batch import FLAGS
from evenmatch.read.formats.copies import find_copies
from evenmatch.read.people.finder import by_value

_LABEL_WORDS = "|".join(sorted((word for word in FLAGS if re.fullmatch(r"[a-z][-a-z_ ]{2,}", word)), key=len)[::-1])
_LABEL = re.compile(rf"(?<![a-z])({_LABEL_WORDS}|spoof|attack)(?=(?:e?s)?(?![a-z]))", re.IGNORECASE)
_MARK = "\0"
_MOST_LISTED = 3


def gathered(files: Sequence[Seen], folder: Path, draft: Draft) -> list[Seen]:
    """One table for each system. Files of the same trials are different systems, and those of other trials one."""
    alike: dict[object, list[Seen]] = defaultdict(list)
    series: dict[str, object] = {}
    for seen in files:
        shape: object = (
            seen if seen.form == "openbr" or seen.sheet else (seen.layout, frozenset(map(squashed, seen.columns)))
        )
        # A log may gain a column from one month to the next.
        if not seen.unnamed and re.search(r"20\d\d\D?[01]\d", seen.paths[0]):
            shape = series.setdefault(re.sub(r"\d+", "", seen.paths[0]), shape)
        alike[shape].append(seen)
    found = [table for group in alike.values() for table in _tables(group, folder, draft)]
    return named_apart(found)


def named_apart(systems: list[Seen]) -> list[Seen]:
    """Those whose files have one name are named after their folders."""
    for name, times in Counter(seen.name for seen in systems).items():
        twins = [seen for seen in systems if seen.name == name and times > 1]
        folders = [Path(twin.paths[0]).parent.name for twin in twins]
        for twin, folder in zip(twins, folders, strict=True):
            twin.name = folder if folder and len(set(folders)) == times else Path(twin.paths[0]).name
    return systems


def _tables(files: list[Seen], folder: Path, draft: Draft) -> list[Seen]:
    if len(files) == 1:
        return files
    labels = [_label_of(seen.paths[0], files) for seen in files]
    labelled = all(labels) and "mated" not in files[0].columns
    labelled = labelled and any(FLAGS.get((label or "").casefold()) == 0 for label in labels)
    paths = [_marked(seen.paths[0], label if labelled else None) for seen, label in zip(files, labels, strict=True)]
    pieces = [re.split(r"([^\W_]+|\0)", path) for path in paths]
    if len(set(map(len, pieces))) > 1:
        pieces = _around_difference(paths)
    varying = {at: list(values) for at, values in enumerate(zip(*pieces, strict=True)) if len(set(values)) > 1}
    groups = {at: name for at, values in varying.items() if (name := name_for(values)) and name != "instance"}
    groups = {at: name for at, name in groups.items() if name not in map(squashed, files[0].columns)}
    groups = {at: name for name, at in {name: at for at, name in groups.items()}.items()}
    others = [at for at in varying if at not in groups]
    systems: dict[str, list[int]] = defaultdict(list)
    years = len(others) == 1 and all(re.fullmatch(r"(19|20)\d\d", own[others[0]]) for own in pieces)
    apart = [at for at in others if years or not _numbers_parts(pieces, at)]
    for number, own in enumerate(pieces):
        systems["-".join(own[at] for at in apart)].append(number)
    sets = [[files[number] for number in numbers] for numbers in systems.values()]
    if len(sets) > 1 and not _are_systems(sets, folder, [own[at - 2 : at + 1] for own in pieces for at in apart]):
        if len(apart) == 1 and "group" not in groups.values() and not id_columns(files[0]):
            groups[apart[0]] = "group"
        systems = {"": list(range(len(files)))}
    elif len(sets) > 1 and len({sum(seen.length for seen in own) for own in sets}) > 1:
        draft.notes.append(
            f"{listing(systems)} are taken for systems, though they differ in length. If they are parts of one "
            "system's trials, list them all in its `path`."
        )
    tables = []
    for name, numbers in systems.items():
        named = {at: [pieces[number][at] for number in numbers] for at in groups}
        columns = {groups[at]: values for at, values in named.items()}
        columns |= {"mated": [labels[number] or "" for number in numbers]} if labelled else {}
        table = _one_table([files[number] for number in numbers], columns)
        table.extra |= _glob(table.paths, folder)
        if columns and len(numbers) > 1:
            table.extra["path_pattern"] = _path_pattern([pieces[number] for number in numbers], groups, columns)
        table.name = name if name and len(numbers) > 1 else table.name
        if len(numbers) > 1 and not columns:
            draft.notes.append(f"{listing(table.paths, 3)} are read as parts of one table.")
        tables.append(table)
    return tables


def _label_of(path: str, files: Sequence[Seen]) -> str | None:
    """The last word of the path that says genuine or impostor, and that not all the files have."""
    everywhere = set.intersection(*(set(_LABEL.findall(seen.paths[0])) for seen in files))
    return next((word for word in reversed(_LABEL.findall(path)) if word not in everywhere), None)


def _marked(path: str, label: str | None) -> str:
    return _MARK.join(path.rsplit(label, 1)) if label else path


def _common_start(texts: Sequence[str]) -> str:
    return "".join(own[0] for own in takewhile(lambda own: len(set(own)) == 1, zip(*texts, strict=False)))


def _around_difference(paths: Sequence[str]) -> list[list[str]]:
    start = len(re.sub(r"[^\W_]+$", "", _common_start(paths)))
    end = len(re.sub(r"[^\W_]+$", "", _common_start([path[start:][::-1] for path in paths])))
    return [["", "", path[:start], path[start : len(path) - end], path[len(path) - end :]] for path in paths]


def _numbers_parts(pieces: Sequence[Sequence[str]], at: int) -> bool:
    """Whether this piece of the paths is a date, a partition or the number of a part."""
    near = ["".join(own[max(at - 4, 0) : at + 1]).rpartition("/")[2] for own in pieces]
    if any(suggests("".join(own[max(at - 2, 0) : at + 1]), "system") and "=" in own[at - 1] for own in pieces):
        return False
    if any("=" in "".join(own[:at]) for own in pieces):
        return True
    dated = all(suggests(own[at], "part") for own in pieces) or all(own[at].isdigit() for own in pieces)
    return dated and all(suggests(text, "part") for text in near) and not any(suggests(o[at], "system") for o in pieces)


def _are_systems(sets: Sequence[Sequence[Seen]], folder: Path, names: Sequence[Sequence[str]]) -> bool:
    """Keeping files apart gives no wrong number, so they are joined only on evidence."""
    if all(suggests("".join(name), "system") for name in names):
        return True
    firsts = [files[0] for files in sets]
    if not (ids := id_columns(firsts[0])):
        return len(sets[0]) == 1 or _score_alike(*sets[:2])
    on_disk = {folder / seen.paths[0]: seen for seen in sorted(firsts, key=lambda seen: len(seen.paths[0]))}
    copies = find_copies({path: None for path in on_disk if path.is_file()})
    distinct = [seen for path, seen in on_disk.items() if path not in copies][:12]
    if len(distinct) == 1 or len({re.sub(r"\d+", "", seen.paths[0]) for seen in distinct}) > 1:
        return True
    # Numbered files may share people, as long as they share no trials.
    columns = [own.name for own in firsts[0].columns.values() if own in ids or own.dates is not None]
    columns = [name for name in columns if all(name in seen.columns for seen in distinct)]
    trials = [
        pl.DataFrame({name: by_value(seen.rows[name]) for name in columns}).hash_rows().unique() for seen in distinct
    ]
    shared = (one.is_in(other.implode()).sum() / min(len(one), len(other)) for one, other in combinations(trials, 2))
    return not columns or any(share > 0.05 for share in shared)


def _score_alike(ours: Sequence[Seen], theirs: Sequence[Seen]) -> bool:
    """Whether bare scores rise and fall together, as those of two systems on the same trials do."""
    one, other = (sorted(files, key=lambda seen: seen.length) for files in (ours, theirs))
    if [seen.length for seen in one] != [seen.length for seen in other]:
        return False
    for pair in product(one, other):
        scores = [column.numbers for seen in pair for column in score_columns(seen)[:1]]
        if len(scores) == 2 and len(scores[0]) == len(scores[1]):
            rows = pl.DataFrame(scores, ["a", "b"]).drop_nans()
            if abs(rows.select(pl.corr("a", "b", method="spearman")).item() or 0) * len(rows) ** 0.5 > 4:
                return True
    return False


def _path_pattern(pieces: Sequence[Sequence[str]], groups: dict[int, str], columns: dict[str, list[str]]) -> object:
    def either(values: Sequence[str]) -> str:
        return "|".join(map(escaped, sorted(set(values), key=lambda value: (-len(value), value))))

    parts = []
    for at, values in enumerate(zip(*pieces, strict=True)):
        same = len(set(values)) == 1
        part = f"(?P<{groups[at]}>{either(values)})" if at in groups else escaped(values[0]) if same else "[^/]*"
        parts.append(part.replace(_MARK, f"(?P<mated>{either(columns.get('mated', []))})"))
    first = next((at for at, part in enumerate(parts) if "(?P<" in part), 0)
    pattern = "".join(parts[first:]) + "$"
    if "group" in columns and not name_for(columns["group"]):
        question = f"are {listing(sorted(set(columns['group'])))} groups of people? If so, write '{pattern}'. If they "
        return Open(pattern, question + "are systems, run init on the files of each alone")
    return pattern


def _one_table(files: Sequence[Seen], columns: dict[str, list[str]]) -> Seen:
    if len(files) == 1:
        return files[0]
    model, frames = files[0], []
    spelling = {squashed(name): name for name in model.columns}
    shared = [name for name in model.columns if all(squashed(name) in map(squashed, seen.columns) for seen in files)]
    for at, seen in enumerate(files):
        rows = seen.rows.rename(lambda name: spelling.get(squashed(name), name)).select(shared)
        partitions = dict(re.findall(r"([^/=]+)=([^/]*)/", seen.paths[0]))
        added = partitions | {name: values[at] for name, values in columns.items()}
        frames.append(rows.with_columns(pl.lit(value).alias(name) for name, value in added.items()))
    paths = tuple(seen.paths[0] for seen in files)
    name = re.sub(r"[\W\d_]+$", "", _common_start([seen.name for seen in files]))
    table = Seen(paths, pl.concat(frames, how="diagonal"), sum(seen.length for seen in files), layout=model.layout)
    table.settled = model.settled
    table.unnamed, table.name = model.unnamed, name if 1 < len(name) < 30 else "system"
    return table


def _glob(paths: Sequence[str], folder: Path) -> Keys:
    """In place of a long list, where it matches these files alone."""
    before, differing, after = _around_difference(paths)[0][2:]
    pattern = f"{glob.escape(before)}*{glob.escape(after)}"
    matched = glob.glob(pattern, root_dir=folder) if len(paths) > _MOST_LISTED and differing else []  # noqa: PTH207
    return {"path": pattern} if sorted(Path(path).as_posix() for path in matched) == sorted(paths) else {}


def with_key(scores: Seen, tables: Sequence[Seen]) -> Seen:
    """The scores with the columns of the key or pair list that goes with them, if one does."""
    if scores.layout or label_column(scores):
        return scores
    own = [column for column in id_columns(scores) if column not in score_columns(scores)[:1]]
    own = [column for column in own if len(own) > 1 or not column.is_counter or not is_unnamed(column.name)]
    if not own:
        lists = [table for table in tables if label_column(table) or table.layout or len(id_columns(table)) > 1]
        lists = [table for table in lists if table.length == scores.length or label_column(table) or table.layout]
        nearest = sorted(lists, key=lambda table: (abs(table.length - scores.length), -table.likeness(scores.paths[0])))
        key = _key_in_parts(scores, tables) or next(iter(nearest), None)
        return _joined(scores, key, {}) if key else scores
    for table in sorted(tables, key=lambda table: -table.likeness(scores.paths[0])):
        if label_column(table) or (table.length == scores.length and len(own) == 1 and len(id_columns(table)) > 2):
            shared = max(_pairings(own, table), key=lambda names: _found(scores, table, names), default={})
            if shared and _found(scores, table, shared) > (0.5 if len(scores.rows) == scores.length else 0):
                return _joined(scores, table, shared)
    return scores


def _key_in_parts(scores: Seen, tables: Sequence[Seen]) -> Seen | None:
    """A list for each file of scores, found by their names, as a benchmark has one for each group or fold."""
    lists = [table for table in tables if label_column(table) or table.layout or len(id_columns(table)) > 1]
    if not 1 < len(scores.paths) <= len(lists):
        return None
    parts = [max(lists, key=partial(Seen.likeness, path=path)) for path in scores.paths]
    if len(set(parts)) < len(parts) or len({tuple(part.columns) for part in parts}) > 1:
        return None
    scores.extra.pop("path", None)  # Listed one by one, the two stay in step.
    return _one_table(parts, {})


def _pairings(own: Sequence[Column], table: Seen) -> Iterator[dict[str, str]]:
    """Ways to match the columns of ids to the table's, by their names and then in any order."""
    theirs = {squashed(name): name for name in table.columns if not is_unnamed(name)}
    named = {column.name: theirs[squashed(column.name)] for column in own if squashed(column.name) in theirs}
    if len(named) > 1:
        yield named
    most = sorted(own, key=lambda column: -column.count)[:2]
    if len(own) > 1 or own[0].is_unique:
        ours = [column.name for column in own if column in most]
        for columns in permutations(id_columns(table)[:5], len(ours)):
            yield dict(zip(ours, (column.name for column in columns), strict=True))


def _found(scores: Seen, table: Seen, names: dict[str, str]) -> float:
    found = scores.rows.join(table.rows, left_on=list(names), right_on=list(names.values()), how="semi")
    return len(found) / min(len(scores.rows), len(table.rows))


def _joined(scores: Seen, table: Seen, shared: dict[str, str]) -> Seen:
    """Without shared columns, by row order."""
    key = replace(table, settled={})
    if key.unnamed:
        key.rename({name: f"key {name}" for name in key.unnamed} | {theirs: ours for ours, theirs in shared.items()})
        shared = {ours: ours for ours in shared}
    elif scores.unnamed:
        scores.rename(shared)
        shared = {theirs: theirs for theirs in shared.values()}
    added = [name for name in key.columns if name not in shared.values() and name not in scores.columns]
    if shared:
        theirs = key.rows.unique(list(shared.values())).select(*added, **{ours: shared[ours] for ours in shared})
        rows = scores.rows.join(theirs, on=list(shared), maintain_order="left")
    else:
        # Of a long file, only the first rows are known to be in step.
        whole = len(scores.rows) == scores.length and len(key.rows) == key.length
        length = min(len(scores.rows), len(key.rows)) * (3 if whole else 2) // 3
        rows = scores.rows[:length].hstack(key.rows[:length].select(added))
    renamed = any(squashed(ours) != squashed(theirs) for ours, theirs in shared.items())
    in_step = renamed and scores.rows[:1000, list(shared)].rows() == key.rows[:1000, list(shared.values())].rows()
    key.extra = {"on": list(shared)} if shared and not in_step else {}
    if renamed and not in_step:
        pairs = listing(f"{ours} and {theirs}" for ours, theirs in shared.items() if ours != theirs)
        key.extra = {"on": Open(list(shared), f"give these columns one name in both files, and list them: {pairs}")}
    return replace(scores, rows=rows, key=key, table=None)
