"""From the files to a draft: which are the systems, and which describe their people."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import get_args

from evenmatch.draft.attributes import add_conditions, add_subjects, describe_rows, instance_columns, instance_key
from evenmatch.draft.columns import BONA_FIDE, share_in
from evenmatch.draft.comparisons import OR_VALUE, add_comparisons, operating_point
from evenmatch.draft.files import Seen, look_at
from evenmatch.draft.keys import Draft, Keys, Noted, Open, listing
from evenmatch.draft.logs import log_remarks, transactions_of
from evenmatch.draft.lookups import Lookups, Roster
from evenmatch.draft.names import is_demographic, names_people, suggests
from evenmatch.draft.reading import Reading, read, with_id_lists
from evenmatch.draft.roles import Role, describes_others, id_columns, label_column, lone_measure, role_of
from evenmatch.draft.searches import add_searches, holder
from evenmatch.draft.series import gathered, named_apart, with_key
from evenmatch.draft.sides import Link
from evenmatch.draft.vectors import Vectors, add_vectors, read_vectors
from evenmatch.errors import InputError

_LOG_KEYS = ("subject", "stage", "outcome", "duration", "start", "end", "exception", "attempt")
_TARGET_FPIR = Noted(0.01, OR_VALUE)


def example() -> Draft:
    """For a 1:1 test that has no files yet."""
    scores: Keys = {
        "path": Noted("scores.csv", "an example: it has the columns probe_subject, reference_subject and score"),
        "direction": Noted("similarity", 'or "distance"'),
    }
    return Draft(
        systems={"system": {"comparisons": scores}},
        threshold=operating_point([]),
        subjects={"path": Noted("subjects.csv", "an example: it has the column subject, and one for each variable")},
        variables={"sex": {}, "age": {"bins": Noted([30, 50], 'the groups "<30", "30 to <50" and "50+"')}},
    )


def assemble(files: Sequence[Path], folder: Path) -> Draft:
    draft, (seen, unused) = Draft(), look_at(files, folder)
    by_role = _by_role(seen)
    tables = by_role["other"]
    scored = gathered(by_role["comparisons"], folder, draft)
    searched = add_searches(draft, gathered(by_role["candidates"], folder, draft), scored, tables)
    used = list(searched)
    for at, one in enumerate(scored):
        scored[at], lists = with_id_lists(one, tables, folder) if one.form == "openbr" else (with_key(one, tables), [])
        used += lists or [table for table in tables if (key := scored[at].key) and key.holds(table)]
    lookups = Lookups([table for table in tables if table not in used and not _lists_pairs(table)])
    readings = [read(one, lookups) for one in scored]
    vectors = [read_vectors(one, lookups, folder) for one in named_apart(_without_twins(by_role["vectors"]))]
    logs = gathered(by_role["transactions"], folder, draft)
    owners = {table: _owner(table, lookups) for table in (*logs, *searched) if table.rows.width > 1}

    roster = _roster(lookups, readings, vectors, owners.values())
    columns: dict[Seen, set[str]] = {}
    if roster is not None:
        columns[roster.table] = add_subjects(draft, roster)
        if not draft.variables and any(found.table is roster.table for found in lookups.samples):
            draft.subjects, columns = {}, {}
    for reading in readings:
        add_comparisons(draft, reading, lookups)
    if listed := _add_samples(draft, readings, lookups, roster):
        columns[listed[0]] = columns.get(listed[0], set()) | listed[1]
    lists = [table for table in tables if table not in (*searched, *columns)]
    used += [table for own in vectors for table in (own.rows, add_vectors(draft, own, lists)) if table]
    _add_logs(draft, logs, owners)
    _add_thresholds(draft, readings)

    for table, names in columns.items():
        draft.note_unused(
            str(table), (name for name, own in table.columns.items() if name not in names and not own.is_counter)
        )
    idle = [table for table in (*tables, *by_role["rates"], *by_role["attacks"]) if table not in (*used, *columns)]
    idle += [one for one in by_role["vectors"] if all(one is not own.seen for own in vectors)]
    unused += map(str, idle)
    draft.notes += [f"These files are not used: {listing(unused)}."] * bool(unused)
    draft.notes += _second_tables(roster, [own for own in lookups.rosters if own.table in idle]) if roster else []
    if by_role["attacks"]:
        draft.notes.append("Attacks go among a system's own comparisons, with their kind in a column attack_type.")
    if not draft.systems:
        question = "no file holds scores, vectors or a log. Name the file of scores, or run init again with it"
        draft.systems["system"] = {"comparisons": {"path": Open("scores", question)}}
        draft.threshold = operating_point([])
    elif not draft.variables:
        draft.notes.append("No file gives the people's groups, so there are overall rates only.")
    return draft


def _roster(
    lookups: Lookups, readings: Sequence[Reading], vectors: Sequence[Vectors], owners: Iterable[Link | None]
) -> Roster | None:
    """The subject table: the one that some trials lead to, or else the likeliest."""
    links = [*(own.link for own in readings), *(own.link for own in vectors), *owners]
    nameless = readings and not any(links) and all(own.label and not id_columns(own.seen) for own in readings)
    found = [link.roster for link in links if link]
    found += [None if nameless else lookups.likeliest, *(() if links else lookups.rosters)]
    # Where the people are cut out of a table's ids, its rows are samples.
    of_samples = [own.rows for own in vectors if own.link and own.link.sides[0].cut]
    return next((own for own in found if own and not (own.table in of_samples and own.ids.is_unique)), None)


def _second_tables(roster: Roster, others: Sequence[Roster]) -> list[str]:
    return [
        f"A plan has one subject table. Add the columns of {own.table} to {roster.table}."
        for own in others
        if own.ids.is_unique and any(map(is_demographic, own.table.columns))
        if share_in(own.ids.distinct, roster.ids.distinct) > 0.5
    ]


def _by_role(seen: Sequence[Seen]) -> dict[Role, list[Seen]]:
    by_role: dict[Role, list[Seen]] = {role: [] for role in get_args(Role)}
    for one in seen:
        by_role[role_of(one)].append(one)
    if by_role["rates"] and len(by_role["rates"]) == len(seen):
        raise InputError(f"{seen[0]}: this is a table of rates, which needs no plan. Give it to `evenmatch compare`.")
    for one in list(by_role["comparisons"]):
        if describes_others(one, by_role["comparisons"]):
            by_role["comparisons"].remove(one)
            by_role["other"].append(one)
    # Attacks alone would pass for a system that has only mated trials.
    attacks = [one for one in by_role["comparisons"] if suggests(one.name, "attack") and _only_attacks(one)]
    if len(attacks) < len(by_role["comparisons"]):
        by_role["attacks"] = attacks
        by_role["comparisons"] = [one for one in by_role["comparisons"] if one not in attacks]
    for one in list(by_role["other"]) if len(by_role["other"]) == len(seen) else ():
        if score := lone_measure(one):
            one.settled["score"] = score
            by_role["other"].remove(one)
            by_role["comparisons"].append(one)
    for table in by_role["other"]:
        if not label_column(table) and not table.layout:
            table.read_all()
    return by_role


def _only_attacks(table: Seen) -> bool:
    kinds = [own for name, own in table.columns.items() if suggests(name, "attack") and not own.is_fractional]
    return any(
        not own.cells.has_nulls() and not own.cells.is_in(BONA_FIDE).any() and own.labels is None for own in kinds
    )


def _lists_pairs(table: Seen) -> bool:
    ids = id_columns(table)
    return bool(table.layout or (label_column(table) and len(ids) > 1 and not any(own.is_unique for own in ids)))


def _without_twins(files: Sequence[Seen]) -> list[Seen]:
    """Kaldi's script and its archive hold the same vectors."""
    archives = {one.paths[0].removesuffix(".ark") for one in files if one.paths[0].endswith(".ark")}
    return [one for one in files if not (one.paths[0].endswith(".scp") and one.paths[0][:-4] in archives)]


def _owner(table: Seen, lookups: Lookups) -> Link | None:
    """The people of a log, of searches or of a gallery."""
    ids = [own for own in id_columns(table) if own.name not in map(table.column, (*_LOG_KEYS[1:], "search"))]
    found = [table.columns[name]] if (name := table.column("subject")) else []
    found += [own for own in ids if names_people(own.name)] + [own for own in ids if lookups.roster_of(own.cells)]
    if not found:
        return None
    table.settled["subject"] = found[0].name
    return Link.of_one(found[0], lookups)


def _add_samples(
    draft: Draft, readings: Sequence[Reading], lookups: Lookups, roster: Roster | None
) -> tuple[Seen, set[str]] | None:
    """The table that names the samples' people, or else one that describes them. Gives it and its used columns."""
    sides = [side for reading in readings if reading.link for side in reading.link.sides if not side.is_direct]
    if found := next((side.samples for side in sides if side.samples), None):
        table, used = found.table, {found.sample.name, found.subject.name}
        table.settled |= {"sample": found.sample.name, "subject": found.subject.name}
        draft.samples = table.keys("sample", "subject")
    else:
        described = [own for own in lookups.tables if not (roster and own is roster.table) and own.rows.width > 1]
        if not sides or not (held := holder(sides[0].column, described)):
            return None
        table, used = held[0], {held[1]}
        table.settled["sample"] = held[1]
        if min(share_in(side.column.distinct, table.rows[held[1]]) for side in sides) < 1:
            return None
        draft.samples = table.keys("sample")
    others = [own for name, own in table.columns.items() if name not in used]
    instances = instance_columns(others)
    draft.samples |= instance_key(instances)
    return table, used | set(instances) | add_conditions(draft, others, of_samples=True)


def _add_logs(draft: Draft, logs: Sequence[Seen], owners: dict[Seen, Link | None]) -> None:
    for log in logs:
        keys = transactions_of(log)
        if len(draft.systems) == len(logs) == 1:
            next(iter(draft.systems.values()))["transactions"] = keys
        else:
            draft.add_system(log.name, {"transactions": keys})
        own = [name for name in map(log.column, _LOG_KEYS) if name]
        if (link := owners.get(log)) and "path" not in draft.subjects:
            describe_rows(draft, log.undated, link, own)
        draft.notes += log_remarks(log)


def _add_thresholds(draft: Draft, readings: Sequence[Reading]) -> None:
    """The plan's threshold, and their own for 1:N systems beside 1:1 ones."""
    systems = draft.systems.values()
    one_to_n = [system for system in systems if "identification" in system]
    scored = (system.get("comparisons", system.get("embeddings")) for system in systems)
    if any(keys is not None and "decision" not in keys for keys in scored):
        draft.threshold = operating_point(readings)
        for system in one_to_n:
            system["threshold"] = {"target_fpir": _TARGET_FPIR}
    elif any("rank" not in system["identification"] for system in one_to_n):
        draft.threshold = {"target_fpir": _TARGET_FPIR}
