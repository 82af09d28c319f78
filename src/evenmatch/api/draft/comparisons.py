"""The 1:1 systems in a table of scores or decisions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from evenmatch.api.draft.attributes import describe_rows, pattern_of
from evenmatch.api.draft.columns import Column, separation, steadiness
from evenmatch.api.draft.files import Seen, is_unnamed, openbr
from evenmatch.api.draft.keys import Assumed, Draft, Keys, Noted, Open, listing
from evenmatch.api.draft.lookups import Lookups
from evenmatch.api.draft.names import names_scores, probe_likeness, squashed, suggests
from evenmatch.api.draft.roles import decision_column, follows_threshold, id_columns, label_column, score_columns
from evenmatch.api.draft.sides import Evidence, Link, best_link, own_attempts
from evenmatch.errors import InputError
from evenmatch.read.formats.layouts import LAYOUTS
from evenmatch.read.inputs import Inputs
from evenmatch.read.trials.model import ATTACK, MATED

DIRECTIONS = '"similarity" if higher scores are more alike, else "distance"'
_LISTS = ("bob2", "bob4", "bob5", "kaldi", "ijb", "kaldi_trials", "voxceleb", "speechbrain", "sasv")


@dataclass(frozen=True)
class Reading:
    """A table of trials as it is understood."""

    seen: Seen
    score: Column
    label: Column | None
    link: Link | None


def read(seen: Seen, lookups: Lookups) -> Reading:
    label = label_column(seen)
    if label is not None and label.labels is not None:
        # An attack's sample need not be anybody's.
        genuine = (label.labels != ATTACK) & (label.labels >= 0)
        if genuine.any() and not genuine.all():
            seen = replace(seen, rows=seen.rows.filter(genuine), length=seen.length - int((~genuine).sum()))
            label = seen.columns[label.name]
    scores = score_columns(seen)[:3] or list(filter(None, [decision_column(seen)]))
    readings = [Reading(seen, score, label, _link(seen, lookups, score, label)) for score in scores[:1]]
    if not readings:
        raise InputError(f"{seen}: found no column of scores or decisions in it. Leave it out, or name its columns.")
    if readings[0].link is None and not names_scores(scores[0].name):
        readings += [Reading(seen, score, label, _link(seen, lookups, score, label)) for score in scores[1:]]
    best = next((reading for reading in readings if reading.link), readings[0])
    if best.link is None and label is None:
        # Flags under an unknown name are labels if the scores go with them, and no threshold gives them.
        for flags in (own for own in seen.columns.values() if own.labels is not None and own is not best.score):
            mated = flags.labels == MATED
            outcome = suggests(flags.name, "bookkeeping") or flags is decision_column(seen)
            if not outcome and abs(separation(best.score.numbers, mated, ~mated)) > 0.5:
                if not follows_threshold(flags, best.score) and not own_attempts(seen, lookups, [best.score]):
                    return Reading(seen, best.score, flags, _link(seen, lookups, best.score, flags))
    if best.link is None and (label is None or bool(np.all(label.labels == MATED))):
        return replace(best, link=own_attempts(seen, lookups, [best.score]))
    return best


def _link(seen: Seen, lookups: Lookups, score: Column, label: Column | None) -> Link | None:
    values = score.numbers if score.labels is None else score.labels.astype(np.float64)
    labels = None if label is None else np.asarray(label.labels == MATED)
    link = best_link(Evidence(seen, lookups, values, labels), [score])
    if labels is not None and (link is None or len(link.sides) < 2):
        # Labels that contradict two plain columns of people are for the run to refuse, not to be read around.
        unlabelled = best_link(Evidence(seen, lookups, values, None), [score])
        return unlabelled if unlabelled and unlabelled.roster else link
    return link


def add_comparisons(draft: Draft, reading: Reading, lookups: Lookups) -> None:
    seen, link, label = reading.seen, reading.link, reading.label
    roles = _roles(reading)
    scores = _systems(reading)
    used = {*roles.values(), *(score.name for score in scores)}
    pattern = pattern_of(draft, link) if link else None
    used |= describe_rows(draft, seen, link, used)
    for score in scores:
        own = roles | {"score" if score.labels is None and score.is_numeric else "decision": score.name}
        keys = _columns(seen, own, link)
        keys |= {"subject_pattern": pattern} if pattern else {}
        keys |= _questions(reading, lookups)
        if "score" in own:
            keys["direction"] = seen.extra.get("direction") or _direction(reading, score)
            keys |= _failures(score)
        named = len(scores) > 1 or not (names_scores(score.name) or is_unnamed(score.name) or "decision" in own)
        draft.add_system(score.name if named and len(scores) > 1 else seen.name, {"comparisons": keys})
    if not seen.layout:
        unused = [name for name, own in seen.columns.items() if name not in used and not own.is_counter]
        silent = ("bonafide", "bona fide")
        draft.note_unused(str(seen), [name for name in unused if not seen.rows[name].is_in(silent).all()])
    if link is None and label is not None and id_columns(seen) and seen.form != "openbr":
        draft.notes.append(
            f"The ids in {seen} do not show whose the samples are, so each trial counts as a person and the intervals "
            "may be too narrow. Give init a table of samples and their subjects too."
        )
    if seen.layout == "bob_csv":
        draft.notes.append(
            f"{seen} is read as 1:1 trials. For 1:N searches, put in place of `comparisons`: identification = "
            f'{{ scores = {{ path = "{seen.paths[0]}", layout = "bob_csv" }}, rank = 1 }}, with a threshold `value`.'
        )
    for name, column in seen.columns.items():
        if "threshold" in name.casefold() and column.count > 1:
            draft.notes.append(
                f"{seen}: the column {name!r} varies, but the draft applies one threshold to everyone. If the "
                "system's depends on the group, fill in its `threshold.by_group`."
            )


def _roles(reading: Reading) -> dict[str, str]:
    """The column for each key that says whose a trial is."""
    link, roles = reading.link, {"mated": reading.label.name} if reading.label else {}
    if link is None:
        return roles
    if link.probe is not None and link.probe is link.reference:
        return roles | {"subject": link.probe.column.name}
    for key, side in ("reference", link.reference), ("probe", link.probe):
        if side is not None:
            roles[f"{key}_subject" if side.is_direct else key] = side.column.name
        elif link.other_sample is not None:
            roles[key] = link.other_sample.name
    if isinstance(link.instance, tuple):
        roles |= {"probe_instance": link.instance[0].name, "reference_instance": link.instance[1].name}
    return roles


def _systems(reading: Reading) -> list[Column]:
    """The scores, and the other columns that are called scores or tell mated trials from others as scores do."""
    link, found = reading.link, []
    mated, non_mated = _kinds(reading)
    ids = [side.column for side in link.sides] if link else []
    for column in score_columns(reading.seen):
        of_sample = any(not own.is_unique and steadiness(column.cells, own.cells) == 1 for own in ids)
        apart = abs(separation(column.numbers, mated, non_mated)) > 0.5 and not of_sample and column not in ids
        alike = column.is_fractional and not names_scores(reading.score.name) and not non_mated.any() and not of_sample
        if names_scores(column.name) or apart or alike:
            found.append(column)
    return found or [reading.score]


def _kinds(reading: Reading) -> tuple[np.ndarray, np.ndarray]:
    if reading.link is not None:
        return reading.link.mated, reading.link.non_mated
    nothing = np.zeros(len(reading.seen.rows), np.bool_)
    return (nothing, nothing) if reading.label is None else (reading.label.labels == 1, reading.label.labels == 0)


def _columns(seen: Seen, roles: dict[str, str], link: Link | None) -> Keys:
    """The keys that read the files and name their columns. Those of a file without a header get the keys' names."""
    names = {column: key for key, column in roles.items() if is_unnamed(column) and key not in seen.columns}
    keys = list_keys(seen, names, link)
    if seen.key is not None:
        key = list_keys(seen.key, names, link)
        if isinstance(on := key.get("on"), list):
            key["on"] = [names.get(name, name) for name in on]
        keys["key"] = key if len(key) > 1 else key["path"]
    sided = link is not None and len(link.sides) == 2 and "subject" not in roles
    for role, column in roles.items():
        name = names.get(column, column)
        if squashed(name) != squashed(role) or role in ("decision", "subject") or role.endswith("instance"):
            unsure = sided and role.startswith("probe") and abs(probe_likeness(name)) < 2 and "instance" not in role
            keys[role] = Noted(name, "the names do not say which side is the probe") if unsure else name
    if link is not None and len(link.sides) == 1:
        keys["probe_subject" if link.probe is None else "reference_subject"] = Noted("", "this side names nobody")
    if "subject" in roles:
        keys["subject"] = Assumed(keys["subject"], "every row is taken for this person's own attempt, and so as mated")
    return keys


def list_keys(seen: Seen, names: dict[str, str], link: Link | None = None) -> Keys:
    """A known layout where the columns of a file without a header are in its order, and else their names."""
    keys = seen.keys()
    if not seen.unnamed:
        return keys
    columns = [names.get(name, name) for name in seen.unnamed]
    for name in _LISTS:
        layout = LAYOUTS[name]
        theirs = (layout.columns or ())[: len(columns)]
        if len(theirs) != len(columns) or len(columns) < len(layout.columns or ()) - layout.optional:
            continue
        free = {"probe", "reference"} if "probe_subject" in columns else set()
        bona_fide = name == "sasv" and "bonafide" in seen.rows[seen.unnamed[2]]
        free |= {"attack_type"} if bona_fide else set()
        fits = all(ours == own or (is_unnamed(ours) and own in free) for ours, own in zip(columns, theirs, strict=True))
        worded = "mated" in columns and not seen.columns[seen.unnamed[columns.index("mated")]].is_numeric
        if fits and not (name == "ijb" and (worded or "score" in columns)):
            return {("layout" if key == "columns" else key): name if key == "columns" else keys[key] for key in keys}
    return keys | {"columns": columns}


def _questions(reading: Reading, lookups: Lookups) -> Keys:
    """The keys about people that the files leave open."""
    seen, link = reading.seen, reading.link
    ids = [column.name for column in id_columns(seen) if column is not reading.score]
    if link is not None and link.unexplained:
        question = "many trials with one person on both sides are labelled non-mated. Write true if they compare "
        return {"instance_by_label": Open(True, question + "different eyes or fingers; if not, check the ids")}
    if link is not None and not link.mated.any() and len(seen.rows) == seen.length and reading.label is None:
        probe, reference = (side.people for side in link.sides)
        if not probe.is_in(reference.implode()).any():
            name = link.sides[0].column.name
            question = f'no id is on both sides, so no trial is mated. Spell the ids alike or, if that is right, write "{name}"'
            return {"probe_subject": Open(name, question)}
    if link is not None or (reading.label is not None and lookups.likeliest is None):
        return {}
    if seen.form == "openbr" and "probe_list" not in seen.extra:
        question = "name the text file with the sample id of each {} of the matrix"
        return {"probe_list": Open("", question.format("row")), "reference_list": Open("", question.format("column"))}
    if not ids:
        question = "nothing says which trials are mated, or whose they are. Give init the pair list or key too"
        return {"key": Open(seen.paths[0], question + ", or name it here")}
    example = seen.rows[ids[0]].drop_nulls()[0]
    return {
        "subject_pattern": Open(
            "(.*)",
            f"cannot tell whose the trials of {seen} are. Give init the key or the table of samples too, if there is "
            f"one. Or write an expression whose first group takes the person out of an id such as {example!r}, and name "
            f"the columns in `probe` and `reference`. If columns hold people's ids, remove this key and name them in "
            f"`probe_subject` and `reference_subject`. The columns of ids are: {listing(ids)}",
        )
    }


def _direction(reading: Reading, score: Column) -> Noted:
    mated, non_mated = _kinds(reading)
    if gap := separation(score.numbers, mated, non_mated):
        higher = "higher" if gap > 0 else "lower"
        return Noted("similarity" if gap > 0 else "distance", f"mated scores are the {higher} ones")
    decision = decision_column(reading.seen)
    if decision and (gap := separation(score.numbers, decision.labels == 1, decision.labels == 0)):
        return Noted("similarity" if gap > 0 else "distance", f"as the column {decision.name} shows")
    if min(mated.sum(), non_mated.sum()) >= 20 and (reading.seen.key or not (reading.link and reading.link.merit[0])):
        question = "mated and non-mated trials score alike, so check that the scores go with these rows. Then write "
        return Open("similarity", question + DIRECTIONS)
    if names_scores(score.name) or not (mated.any() or non_mated.any()):
        return direction_by_name(score.name)
    return Open("similarity", f"the data do not show it. Write {DIRECTIONS}")


def direction_by_name(score: str) -> Noted:
    direction = "distance" if suggests(score, "distance") else "similarity"
    return Assumed(direction, f"only the column's name suggests it: {DIRECTIONS}")


def _failures(score: Column) -> Keys:
    if marks := score.sentinels:
        question = (
            f"is {listing(map(str, marks))} a score? Write [] if so, or {[*marks, *score.words]} if it marks a failure"
        )
        return {"failure_values": Open([*marks, *score.words], question)}
    if score.words:
        question = f"does {listing(map(repr, score.words))} mark a failed comparison? It is taken to; if not, correct those rows"
        return {"failure_values": Assumed(score.words, question)}
    return {}


def with_id_lists(matrix: Seen, tables: Sequence[Seen], folder: Path) -> tuple[Seen, list[Seen]]:
    """An OpenBR matrix with the lists of its rows and columns, if they are among the tables."""

    def lean(seen: Seen) -> int:
        return probe_likeness(seen.name) + (seen.name in ("p", "q")) - (seen.name in ("g", "r", "t"))

    lists = sorted((table for table in tables if table.rows.width == 1), key=lean, reverse=True)
    for probes, references in (
        (one, other) for one in lists for other in lists[::-1] if one is not other or not lists[1:]
    ):
        keys = matrix.extra | {"probe_list": probes.paths[0], "reference_list": references.paths[0]}
        try:
            listed = openbr(Inputs(folder.resolve()), matrix.paths[0], matrix.paths[0], keys)
        except InputError:
            continue
        if probes is not references and probes.length == references.length and lean(probes) == lean(references):
            listed.extra["probe_list"] = Assumed(probes.paths[0], "this list is taken to name the rows")
        return listed, [probes, references]
    return matrix, []


def operating_point(readings: Sequence[Reading]) -> Keys:
    """A target where there are non-mated trials to meet it on, and else the threshold that was in use."""
    if all(reading.link is None or reading.link.non_mated.any() for reading in readings):
        return {"target_fmr": Noted(0.001, "or value = ..., the threshold in use. [advice] helps to choose one")}
    stated = [own for reading in readings for name, own in reading.seen.columns.items() if "threshold" in name.lower()]
    values = pl.concat([own.distinct for own in stated]).unique() if stated else pl.Series([], dtype=pl.String)
    if len(values) == 1 and stated[0].is_numeric:
        return {"value": Noted(float(np.nanmax(stated[0].numbers)), f"from the column {stated[0].name}")}
    return {"value": Open(0.5, "write the threshold that was in use. With no non-mated trials, none can be worked out")}
