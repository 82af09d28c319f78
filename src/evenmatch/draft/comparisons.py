"""The 1:1 systems in a table of scores or decisions."""

import json
from collections.abc import Sequence

import numpy as np

from evenmatch._arrays import Bools
from evenmatch.draft.attributes import describe_rows, pattern_of
from evenmatch.draft.columns import BONA_FIDE, Column, direction_of, separation, share_in, steadiness
from evenmatch.draft.files import Seen, is_unnamed
from evenmatch.draft.keys import Assumed, Draft, Keys, Noted, Open, listing, path_or_keys
from evenmatch.draft.lookups import Lookups
from evenmatch.draft.names import names_scores, probe_likeness, squashed, suggests
from evenmatch.draft.reading import Reading
from evenmatch.draft.roles import decision_column, duration_column, id_columns, score_columns, threshold_behind
from evenmatch.draft.sides import Link
from evenmatch.read.formats.batch import FLAGS
from evenmatch.read.formats.layouts import LAYOUTS
from evenmatch.read.trials.columns import SIDES, side_names
from evenmatch.read.trials.model import MATED, NON_MATED

OR_VALUE = "or value = ..., the threshold in use. [advice] helps to choose one"
_LEAST_LISTED = 0.8
_MOST_SYSTEMS = 20
DIRECTIONS = '"similarity" if higher scores are more alike, else "distance"'
_LISTS = ("bob2", "bob4", "bob5", "kaldi", "ijb", "kaldi_trials", "voxceleb", "speechbrain", "sasv")


def add_comparisons(draft: Draft, reading: Reading, lookups: Lookups) -> None:
    seen, link, label = reading.seen, reading.link, reading.label
    roles = _roles(reading)
    scores = _systems(reading)
    used = {*roles.values(), *(score.name for score in scores)}
    used |= {column.name for pair in (link.instance_columns if link else ()) for column in pair}
    pattern = pattern_of(draft, link) if link else None
    used |= {name for name in seen.columns if suggests(name, "operation")}
    used |= {decision.name} if (decision := decision_column(seen)) and _threshold_in_use(reading) else set()
    used |= describe_rows(draft, seen, link, used)
    stacked = None if link and link.is_log else _stacked_systems(seen, used)
    for score in scores:
        own = roles | {"score" if score.labels is None and score.is_numeric else "decision": score.name}
        keys = _columns(seen, own, link)
        keys |= {"subject_pattern": pattern} if pattern else {}
        keys |= _questions(reading, lookups)
        if "score" in own:
            keys["direction"] = seen.extra.get("direction") or _direction(reading, score)
            keys |= _failures(score)
        else:
            keys |= _decision_words(score)
        keys |= _strangers(link)
        keys |= {"path": Open(keys["path"], stacked)} if stacked else {}
        draft.add_system(score.name if len(scores) > 1 else seen.name, {"comparisons": keys})
    used |= set(seen.key.columns) if seen.key and seen.key.layout else set()
    if not seen.layout:
        unused = [name for name, own in seen.columns.items() if name not in used and not own.is_counter]
        draft.note_unused(str(seen), [name for name in unused if not seen.rows[name].is_in(BONA_FIDE).all()])
    if link is None and label is not None and id_columns(seen) and seen.form != "openbr":
        draft.notes.append(
            f"The ids in {seen} do not show whose the samples are, so each trial counts as a person and the intervals "
            "may be too narrow. Give init a table of samples and their subjects too."
        )
    if link is not None and link.is_log and (duration := duration_column(seen)):
        draft.notes.append(
            f"For durations and failures to acquire, read {seen} also under the system's `transactions`, with "
            f'only_stage = "acquire" and duration = "{duration}".'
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


def _stacked_systems(seen: Seen, used: set[str]) -> str | None:
    """What to ask where a column seems to name each row's system, whose scores must not be pooled."""
    for name, own in seen.columns.items():
        if name not in used and suggests(name, "matcher") and 1 < own.count <= _MOST_SYSTEMS and not own.is_fractional:
            return (
                f"does the column {name} name systems ({listing(own.distinct, 3)})? If so, save a file or a column of "
                f'scores for each, and run init again. If they are one system, write "{seen.paths[0]}"'
            )
    return None


def _roles(reading: Reading) -> dict[str, str]:
    """The column for each key that says whose a trial is."""
    link, roles = reading.link, {"mated": reading.label.name} if reading.label else {}
    if link is None:
        # With the likeliest two columns named, a pattern is all that is left to give.
        ids = [column for column in id_columns(reading.seen) if column is not reading.score]
        two = [column.name for column in ids if column in sorted(ids, key=lambda own: -own.count)[:2]]
        two.sort(key=lambda name: 0 if is_unnamed(name) else probe_likeness(name))
        return roles | (dict(zip(("reference", "probe"), two, strict=True)) if len(two) == 2 else {})
    if link.probe is not None and link.is_log:
        return roles | {"subject": link.probe.column.name}
    for key, side in ("reference", link.reference), ("probe", link.probe):
        if side is not None:
            roles[f"{key}_subject" if side.is_direct else key] = side.column.name
        elif link.other_sample is not None:
            roles[key] = link.other_sample.name
    for probe, reference in link.instance_columns if len(link.instance_columns) == 1 else ():
        roles |= {"probe_instance": probe.name, "reference_instance": reference.name}
    return roles


def _systems(reading: Reading) -> list[Column]:
    """The scores, and the other columns that are called scores or tell mated trials from others as scores do."""
    link, found = reading.link, []
    mated, non_mated = _kinds(reading)
    ids = [side.column for side in link.sides] if link else []
    for column in score_columns(reading.seen):
        of_sample = any(not own.is_unique and steadiness(column.cells, own.cells) == 1 for own in ids)
        gap = abs(separation(column.numbers, mated, non_mated))
        apart = gap > (0 if column.is_fractional else 0.5) and not of_sample and column not in ids
        alike = column.is_fractional and not (names_scores(reading.score.name) or of_sample or non_mated.any())
        if names_scores(column.name) or apart or alike:
            found.append(column)
    return found or [reading.score]


def _kinds(reading: Reading) -> tuple[Bools, Bools]:
    if reading.link is not None:
        return reading.link.mated, reading.link.non_mated
    nothing = np.zeros(len(reading.seen.rows), np.bool_)
    return (nothing, nothing) if reading.label is None else (reading.label.says(MATED), reading.label.says(NON_MATED))


def _columns(seen: Seen, roles: dict[str, str], link: Link | None) -> Keys:
    """The keys that read the files and name their columns. Those of a file without a header get the keys' names."""
    names = {column: key for key, column in roles.items() if is_unnamed(column) and key not in seen.columns}
    keys = list_keys(seen, names, link)
    if seen.key is not None:
        key = list_keys(seen.key, names, link)
        if isinstance(on := key.get("on"), list):
            key["on"] = [names.get(name, name) for name in on]
        keys["key"] = path_or_keys(key)
        if isinstance(on, Open):
            keys["key"] = Open(
                key | {"on": on.value}, f"{on.note}, as in {{ path = {json.dumps(key['path'])}, on = [...] }}"
            )
    sided = link is not None and len(link.sides) == 2 and "subject" not in roles
    for role, column in roles.items():
        name = names.get(column, column)
        if squashed(name) != squashed(role) or role in ("decision", "subject") or role.endswith("instance"):
            unsure = sided and role.startswith("probe") and abs(probe_likeness(name)) < 2 and "instance" not in role
            keys[role] = Noted(name, "the names do not say which side is the probe") if unsure else name
    if link is not None and len(link.sides) == 1:
        keys["probe_subject" if link.probe is None else "reference_subject"] = Noted("", "this side names nobody")
    if "probe_instance" in roles and not suggests(roles["probe_instance"], "instance"):
        note = "this is taken to tell eyes or fingers apart, since trials across its values score as non-mated"
        keys["probe_instance"] = Assumed(keys["probe_instance"], note)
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
        unlinked = layout.subject_pattern and link is None and seen.rows.width > 3
        if fits and not unlinked and not (name == "ijb" and (worded or "score" in columns)):
            return {("layout" if key == "columns" else key): name if key == "columns" else keys[key] for key in keys}
    return keys | {"columns": columns}


def _questions(reading: Reading, lookups: Lookups) -> Keys:
    """The keys about people that the files leave open."""
    seen, link = reading.seen, reading.link
    ids = [column.name for column in id_columns(seen) if column is not reading.score]
    if link is not None and link.unexplained:
        question = "many trials with one person on both sides are labelled non-mated. Write true if they compare "
        return {"instance_by_label": Open(True, question + "different eyes or fingers; if not, check the ids")}
    if link is not None and not link.mated.any() and reading.label is None:
        probe, reference = link.sides
        if link.roster is None or not probe.people.is_in(reference.people.implode()).any():
            example = f"{probe.people[0]!r} and {reference.people[0]!r}"
            question = f"no trial has the same person on both sides, where ids are like {example}. Spell the ids alike "
            question += f'or, if there are only non-mated trials, write "{probe.column.name}"'
            return {"probe_subject": Open(probe.column.name, question)}
    if link is not None and link.is_log:
        people = link.sides[0].column
        others = [own for own in id_columns(seen) if own not in (people, reading.score) and own.count > 20]
        others = [own for own in others if steadiness(own.cells, people.cells) < 1]
        # A transaction or a session is one person's, and a reference would be tried by several.
        others = [own for own in others if steadiness(people.cells, own.cells) < 0.9]
        if doubts := [own.name for own in others if not suggests(own.name, "condition", "measurement")]:
            question = (
                f'write "{people.name}" if every row is that person\'s own attempt. If {doubts[0]} says whom they '
            )
            return {"subject": Open(people.name, question + "were compared with, give init the table that explains it")}
    if link is not None:
        return _two_instances(link)
    if reading.label is not None and (lookups.likeliest is None or not ids):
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
            f"cannot tell whose the trials of {seen} are. If there is a key or a table of samples, give it to init "
            f"too. Or write an expression whose group takes the person out of an id such as {example!r}. Or, if "
            "the same id on both sides is a mated trial and not a sample against itself, remove this key and name the "
            f"columns in `probe_subject` and `reference_subject`. The columns of ids are: {listing(ids)}",
        )
    }


def _two_instances(link: Link) -> Keys:
    """The reader joins several columns, such as a hand and a finger, only under its usual names."""
    names = [column.name for pair in link.instance_columns for column in pair]
    usual = {squashed(name) for side in SIDES for part in ("eye", "hand", "finger") for name in side_names(side, part)}
    if len(names) <= 2 or usual >= set(map(squashed, names)):
        return {}
    question = f"{listing(names)} all tell eyes or fingers apart. Join them into a column for each side, and name those"
    return dict.fromkeys(("probe_instance", "reference_instance"), Open(names[0], question))


def _direction(reading: Reading, score: Column) -> Noted:
    mated, non_mated = _kinds(reading)
    if direction := direction_of(score.numbers, mated, non_mated):
        return Noted(direction, "as the scores of the mated trials show")
    decision = decision_column(reading.seen)
    if decision and (direction := direction_of(score.numbers, decision.accepts(MATED), decision.accepts(NON_MATED))):
        return Noted(direction, f"as the column {decision.name} shows")
    if min(mated.sum(), non_mated.sum()) >= 20 and (reading.seen.key or not (reading.link and reading.link.is_plain)):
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
        question = f"does {listing(map(repr, score.words))} mark a failed comparison? It is taken to"
        return {"failure_values": Assumed(score.words, question)}
    return {}


def _decision_words(decision: Column) -> Keys:
    own = {word: meaning for word, meaning in decision.meanings.items() if word.casefold() not in FLAGS}
    values = {word: "match" if meaning else "non_match" for word, meaning in own.items() if meaning is not None}
    failures = [word for word, meaning in own.items() if meaning is None]
    keys: Keys = {}
    if values:
        note = "these words are taken for the matcher's decisions. Failures to capture belong under `transactions`"
        keys["values"] = Assumed(values, note)
    if failures:
        note = (
            f"{listing(map(repr, failures))} is taken to mean that no comparison was made. If not, add it to `values`"
        )
        keys["failure_values"] = Assumed(failures, note)
    return keys


def _strangers(link: Link | None) -> Keys:
    """A gate meets visitors and former staff. Many more than that mean that the ids do not fit."""
    if link is None or not link.is_log or link.roster is None:
        return {}
    if not _LEAST_LISTED <= (listed := share_in(link.sides[0].people, link.roster.ids.distinct)) < 1:
        return {}
    note = f"{1 - listed:.1%} of the people are not in {link.roster.table}, and their rows are left out"
    return {"unknown_subjects": Assumed("exclude", note)}


def _threshold_in_use(reading: Reading) -> Noted | None:
    decision = decision_column(reading.seen)
    if decision and decision is not reading.score and (cut := threshold_behind(decision, reading.score)) is not None:
        return Assumed(cut, f"the column {decision.name} changes at about this score. Write the exact value in use")
    return None


def operating_point(readings: Sequence[Reading]) -> Keys:
    """The threshold that was in use, where the data show it. Else a target, if there are trials to meet it on."""
    can_aim = all(reading.link is None or reading.link.non_mated.any() for reading in readings)
    stated = [own for reading in readings for name, own in reading.seen.columns.items() if "threshold" in name.lower()]
    if not can_aim and len({value for own in stated for value in own.distinct}) == 1 and stated[0].is_numeric:
        return {"value": Noted(float(np.nanmax(stated[0].numbers)), f"from the column {stated[0].name}")}
    if len(readings) == 1 and len(_systems(readings[0])) == 1 and (value := _threshold_in_use(readings[0])):
        return {"value": value}
    if can_aim:
        return {"target_fmr": Noted(0.001, OR_VALUE)}
    return {"value": Open(0.5, "write the threshold that was in use. With no non-mated trials, none can be worked out")}
