"""Drafting the 1:1 systems of a table of scores or decisions, and the threshold to judge them at.

The table has already been read (`reading.py`). This module turns the reading into the keys of a plan's `comparisons`,
and into questions where the reading is in doubt. A "link" is how the ids of the trials lead to people.
"""

import json
from collections.abc import Sequence

import numpy as np

from evenmatch.draft.attributes import add_id_fields, add_row_attributes
from evenmatch.draft.columns import (
    BONA_FIDE,
    MATCH,
    NON_MATCH,
    DataColumn,
    direction_of,
    is_constant_within,
    separation,
    share_constant,
    share_known,
)
from evenmatch.draft.files import FilePreview, is_unnamed
from evenmatch.draft.keys import Assumed, Draft, Keys, Noted, Open, comma_list, path_or_keys
from evenmatch.draft.linking import MOST_GROUPS, PeopleLink, side_lean
from evenmatch.draft.lookups import Lookups
from evenmatch.draft.reading import TrialReading
from evenmatch.draft.roles import decision_column, duration_column, id_columns, score_columns, threshold_behind
from evenmatch.read.formats.batch import YES_NO_WORDS
from evenmatch.read.formats.layouts import LAYOUTS
from evenmatch.read.people.columns import SIDES, side_names
from evenmatch.vocabulary import names_scores, probe_likeness, squashed, suggests

TARGET_REMARK = "or value = ..., the threshold in use. [advice] helps to choose one"
"""What is written beside a target for the false positive rate."""

_DIRECTIONS = '"similarity" if higher scores are more alike, else "distance"'
_LEAST_SHARE_LISTED = 0.8
_MOST_SYSTEMS = 20
_HEADERLESS_LAYOUTS = ("bob2", "bob4", "bob5", "kaldi", "ijb", "kaldi_trials", "voxceleb", "speechbrain", "sasv")


def add_comparisons(draft: Draft, reading: TrialReading, lookups: Lookups) -> None:
    """Add a system for each column of scores in a table, with the variables and conditions in its other columns."""
    table = reading.table
    link = reading.link
    people_columns = _people_columns(reading)
    scores = _system_columns(reading)
    pattern = add_id_fields(draft, link) if link else None
    used = {*people_columns.values(), *(score.name for score in scores), *_auxiliary_columns(reading)}
    used |= add_row_attributes(draft, table, link, taken=used)
    is_log = link is not None and link.is_log
    systems_question = None if is_log else _question_on_stacked_systems(table, used)

    for score in scores:
        holds_scores = score.labels is None and score.is_numeric
        column_of_role = people_columns | {"score" if holds_scores else "decision": score.name}
        keys = _file_and_column_keys(table, column_of_role, link)
        if pattern:
            keys["subject_pattern"] = pattern
        keys |= _questions_on_people(reading, lookups)
        if holds_scores:
            keys["direction"] = table.extra_keys.get("direction") or _direction(reading, score)
            keys |= _failure_keys(score)
        else:
            keys |= _decision_keys(score)
        keys |= _unknown_subject_keys(link)
        if systems_question:
            keys["path"] = Open(keys["path"], systems_question)
        draft.add_system(score.name if len(scores) > 1 else table.name, {"comparisons": keys})

    if not table.layout:
        draft.note_unused(str(table), _unused_columns(table, used))
    draft.notes += _notes(reading)


# ---- Which column plays which role


def _people_columns(reading: TrialReading) -> dict[str, str]:
    """Return the column for each plan key that says whom a trial compares, or whether it is mated."""
    column_of_role = {"mated": reading.label.name} if reading.label else {}
    link = reading.link
    if link is None:
        # With the likeliest two columns named, a pattern is all that is left for the user to give.
        ids = reading.ids
        if len(ids) >= 2:
            finest_two = sorted(ids, key=lambda column: -column.distinct_count)[:2]
            reference, probe = sorted((column for column in ids if column in finest_two), key=side_lean)
            column_of_role |= {"reference": reference.name, "probe": probe.name}
        return column_of_role
    if link.is_log:
        return column_of_role | {"subject": link.sides[0].column.name}

    for side_name, side in (("reference", link.reference), ("probe", link.probe)):
        if side is not None:
            role = f"{side_name}_subject" if side.is_direct else side_name
            column_of_role[role] = side.column.name
        elif link.nameless_ids is not None:
            column_of_role[side_name] = link.nameless_ids.name
    if len(link.instance_columns) == 1:
        probe, reference = link.instance_columns[0]
        column_of_role |= {"probe_instance": probe.name, "reference_instance": reference.name}
    return column_of_role


def _system_columns(reading: TrialReading) -> list[DataColumn]:
    """Return a column for each system: those named as scores, and those that tell mated trials from others."""
    mated = reading.mated
    non_mated = reading.non_mated
    ids = [side.column for side in reading.link.sides] if reading.link else []
    # With no names and no non-mated trials to go by, any column of fractions is as likely as the first.
    has_no_evidence = not names_scores(reading.score.name) and not non_mated.any()

    systems = []
    for column in score_columns(reading.table):
        if names_scores(column.name):
            systems.append(column)
        elif not any(_describes_samples(column, id_column) for id_column in ids):
            least_gap = 0 if column.is_fractional else 0.5
            separates = column not in ids and abs(separation(column.numbers, mated, non_mated)) > least_gap
            if separates or (column.is_fractional and has_no_evidence):
                systems.append(column)
    return systems or [reading.score]


def _describes_samples(column: DataColumn, ids: DataColumn) -> bool:
    """Return whether a column has one value for each of some recurring ids, as a sample's quality does."""
    return not ids.is_unique and is_constant_within(column.cells, ids.cells)


def _auxiliary_columns(reading: TrialReading) -> set[str]:
    """Return the columns of instances, thresholds and decisions, which are neither attributes nor unused."""
    names = {name for name in reading.table.columns if suggests(name, "operation")}
    if reading.link:
        for probe, reference in reading.link.instance_columns:
            names |= {probe.name, reference.name}
    decision = decision_column(reading.table)
    if decision and _threshold_in_use(reading):
        names.add(decision.name)
    return names


def _unused_columns(table: FilePreview, used: set[str]) -> list[str]:
    """Return the columns that the plan does not read, apart from those that could have told it nothing."""
    if table.key_file and table.key_file.layout:
        used = used | set(table.key_file.columns)
    return [
        name
        for name, column in table.columns.items()
        if name not in used and not column.is_counter and not column.cells.is_in(BONA_FIDE).all()
    ]


# ---- The keys that read the files


def _file_and_column_keys(table: FilePreview, column_of_role: dict[str, str], link: PeopleLink | None) -> Keys:
    """Return the keys that read the scores and any key file, and that name the columns which need naming."""
    # The columns of a file without a header are named after their roles.
    new_names = {
        column: role for role, column in column_of_role.items() if is_unnamed(column) and role not in table.columns
    }
    keys = trial_list_keys(table, new_names, link)
    if table.key_file is not None:
        keys["key"] = _key_file_value(table.key_file, new_names, link)

    has_two_sides = link is not None and len(link.sides) == 2 and not link.is_log
    for role, column in column_of_role.items():
        name = new_names.get(column, column)
        always_stated = role in ("decision", "subject", "probe_instance", "reference_instance")
        if squashed(name) == squashed(role) and not always_stated:
            continue
        if has_two_sides and role in ("probe", "probe_subject") and abs(probe_likeness(name)) < 2:
            keys[role] = Noted(name, "the names do not say which side is the probe")
        elif role == "probe_instance" and not suggests(column, "instance"):
            remark = "this is taken to tell eyes or fingers apart, since trials across its values score as non-mated"
            keys[role] = Assumed(name, remark)
        elif role == "subject":
            keys[role] = Assumed(name, "every row is taken for this person's own attempt, and so as mated")
        else:
            keys[role] = name
    if link is not None and len(link.sides) == 1:
        nameless_side = "probe" if link.probe is None else "reference"
        keys[f"{nameless_side}_subject"] = Noted("", "this side names nobody")
    return keys


def _key_file_value(key_file: FilePreview, new_names: dict[str, str], link: PeopleLink | None) -> object:
    """Return the value of a plan's `key`: a path, a table of keys, or a question on the columns to join by."""
    keys = trial_list_keys(key_file, new_names, link)
    on = keys.get("on")
    if isinstance(on, Open):
        return Open(keys | {"on": on.value}, f"{on.remark}, as in {{ path = {json.dumps(keys['path'])}, on = [...] }}")
    if isinstance(on, list):
        keys["on"] = [new_names.get(name, name) for name in on]
    return path_or_keys(keys)


def trial_list_keys(table: FilePreview, new_names: dict[str, str], link: PeopleLink | None = None) -> Keys:
    """Return the keys that read a list of trials.

    For a list without a header they give a known layout if one fits, and else its columns under their `new_names`.
    """
    keys = table.plan_keys()
    if not table.made_up_header:
        return keys
    columns = [new_names.get(name, name) for name in table.made_up_header]
    for layout in _HEADERLESS_LAYOUTS:
        if _fits_layout(layout, table, columns, link):
            other_keys = {key: value for key, value in keys.items() if key not in ("path", "columns")}
            return {"path": keys["path"], "layout": layout, **other_keys}
    return keys | {"columns": columns}


def _fits_layout(name: str, table: FilePreview, columns: Sequence[str], link: PeopleLink | None) -> bool:
    """Return whether a file without a header, whose columns have these roles, has them in the order of a layout."""
    layout = LAYOUTS[name]
    expected = layout.columns or ()
    if not len(expected) - layout.optional <= len(columns) <= len(expected):
        return False
    # These are the layout's columns for which one without a role may stand.
    dispensable = {"probe", "reference"} if "probe_subject" in columns else set()
    if name == "sasv" and "bonafide" in table.rows[table.made_up_header[2]]:
        dispensable.add("attack_type")
    for column, role in zip(columns, expected, strict=False):
        if column != role and not (is_unnamed(column) and role in dispensable):
            return False
    # A layout's own pattern would find people where no link was found.
    if layout.subject_pattern and link is None and table.rows.width > 3:
        return False
    if name == "ijb":  # IJB's lists have no scores, and their labels are 0 and 1.
        if "score" in columns:
            return False
        return "mated" not in columns or table.columns[table.made_up_header[columns.index("mated")]].is_numeric
    return True


# ---- Questions


def _question_on_stacked_systems(table: FilePreview, used: set[str]) -> str | None:
    """Return what to ask if an unused column seems to name each row's system, since systems must not be pooled."""
    for name, column in table.columns.items():
        has_few_names = 1 < column.distinct_count <= _MOST_SYSTEMS and not column.is_fractional
        if name not in used and suggests(name, "matcher") and has_few_names:
            return (
                f"does the column {name} name systems ({comma_list(column.distinct, most=3)})? If so, save a file or a "
                f'column of scores for each, and run init again. If they are one system, write "{table.path}"'
            )
    return None


def _questions_on_people(reading: TrialReading, lookups: Lookups) -> Keys:
    """Return the keys about the people of the trials that the files leave open."""
    link = reading.link
    if link is None:
        return _questions_without_link(reading, lookups)
    if link.has_unexplained_labels:
        question = (
            "many trials with one person on both sides are labelled non-mated. Write true if they compare "
            "different eyes or fingers; if not, check the ids"
        )
        return {"instance_by_label": Open(True, question)}
    if reading.label is None and not link.mated.any():
        probe, reference = link.sides
        if link.subject_list is None or not probe.people.is_in(reference.people.implode()).any():
            question = (
                f"no trial has the same person on both sides, where ids are like {probe.people[0]!r} and "
                f"{reference.people[0]!r}. Spell the ids alike or, if there are only non-mated trials, write "
                f'"{probe.column.name}"'
            )
            return {"probe_subject": Open(probe.column.name, question)}
    if link.is_log:
        return _question_on_own_attempts(reading, people=link.sides[0].column)
    return _question_on_several_instances(link)


def _question_on_own_attempts(reading: TrialReading, people: DataColumn) -> Keys:
    """Return an open `subject` if another column of a log could say whom each person was compared with."""
    for column in reading.ids:
        if column is people or column.distinct_count <= MOST_GROUPS:
            continue
        if suggests(column.name, "condition", "measurement") or is_constant_within(column.cells, people.cells):
            continue
        # A transaction or a session is one person's, whereas a reference would be tried by several.
        if share_constant(people.cells, column.cells) < 0.9:
            question = (
                f'write "{people.name}" if every row is that person\'s own attempt. If {column.name} says whom they '
                "were compared with, give init the table that explains it"
            )
            return {"subject": Open(people.name, question)}
    return {}


def _question_on_several_instances(link: PeopleLink) -> Keys:
    """Return open keys if several columns to a side tell instances apart, and an evaluation would not join them.

    It joins them, as it does a hand and a finger, only under their usual names.
    """
    names: list[str] = []
    for probe, reference in link.instance_columns:
        names += [probe.name, reference.name]
    usual_names: set[str] = set()
    for side in SIDES:
        for part in ("eye", "hand", "finger"):
            usual_names.update(map(squashed, side_names(side, part)))
    if len(names) <= 2 or set(map(squashed, names)) <= usual_names:
        return {}
    question = Open(
        names[0],
        f"{comma_list(names)} all tell eyes or fingers apart. Join them into a column for each side, and name those",
    )
    return {"probe_instance": question, "reference_instance": question}


def _questions_without_link(reading: TrialReading, lookups: Lookups) -> Keys:
    """Return the open keys of trials whose people are unknown. Labels are enough, unless people are listed in vain."""
    table = reading.table
    ids = [column.name for column in reading.ids]
    if reading.label is not None and (lookups.likeliest_subject_list is None or not ids):
        return {}
    if table.lacks_id_lists:
        return {
            "probe_list": Open("", "name the text file with the sample id of each row of the matrix"),
            "reference_list": Open("", "name the text file with the sample id of each column of the matrix"),
        }
    if not ids:
        question = (
            "nothing says which trials are mated, or whose they are. Give init the pair list or key too, "
            "or name it here"
        )
        return {"key": Open(table.path, question)}
    example = table.rows[ids[0]].drop_nulls()[0]
    question = (
        f"cannot tell whose the trials of {table} are. If there is a key or a table of samples, give it to init "
        f"too. Or write an expression whose group takes the person out of an id such as {example!r}. Or, if "
        "the same id on both sides is a mated trial and not a sample against itself, remove this key and name the "
        f"columns in `probe_subject` and `reference_subject`. The columns of ids are: {comma_list(ids)}"
    )
    return {"subject_pattern": Open("(.*)", question)}


# ---- What the scores and decisions mean


def _direction(reading: TrialReading, score: DataColumn) -> Noted:
    """Return whether the scores are similarities or distances: from the trials, the decisions, or else the name."""
    mated = reading.mated
    non_mated = reading.non_mated
    if direction := direction_of(score.numbers, mated, non_mated):
        return Noted(direction, "as the scores of the mated trials show")
    decision = decision_column(reading.table)
    if decision is not None:
        direction = direction_of(score.numbers, decision.decided_as(MATCH), decision.decided_as(NON_MATCH))
        if direction:
            return Noted(direction, f"as the column {decision.name} shows")

    kinds_are_certain = reading.table.key_file is None and reading.link is not None and reading.link.is_plain
    if min(mated.sum(), non_mated.sum()) >= 20 and not kinds_are_certain:
        question = "mated and non-mated trials score alike, so check that the scores go with these rows. Then write "
        return Open("similarity", question + _DIRECTIONS)
    if names_scores(score.name) or not (mated.any() or non_mated.any()):
        return direction_by_name(score.name)
    return Open("similarity", f"the data do not show it. Write {_DIRECTIONS}")


def direction_by_name(score_name: str) -> Noted:
    """Return the direction that the name of a column of scores suggests, marked for the user to check."""
    direction = "distance" if suggests(score_name, "distance") else "similarity"
    return Assumed(direction, f"only the column's name suggests it: {_DIRECTIONS}")


def _failure_keys(score: DataColumn) -> Keys:
    """Return `failure_values` for the words among the scores. A code such as -1 could be a score, so it is asked."""
    words = score.non_numbers
    if codes := score.sentinels:
        values = [*codes, *words]
        question = f"is {comma_list(map(str, codes))} a score? Write [] if so, or {values} if it marks a failure"
        return {"failure_values": Open(values, question)}
    if words:
        question = f"does {comma_list(map(repr, words))} mark a failed comparison? It is taken to"
        return {"failure_values": Assumed(words, question)}
    return {}


def _decision_keys(decision: DataColumn) -> Keys:
    """Return the keys that explain those words of a column of decisions which an evaluation does not know."""
    meanings = {}
    failures = []
    for word, meaning in decision.decisions.items():
        if word.casefold() in YES_NO_WORDS:
            continue
        if meaning is None:
            failures.append(word)
        else:
            meanings[word] = "match" if meaning == MATCH else "non_match"
    keys: Keys = {}
    if meanings:
        remark = "these words are taken for the matcher's decisions. Failures to capture belong under `transactions`"
        keys["values"] = Assumed(meanings, remark)
    if failures:
        quoted = comma_list(map(repr, failures))
        remark = f"{quoted} is taken to mean that no comparison was made. If not, add it to `values`"
        keys["failure_values"] = Assumed(failures, remark)
    return keys


def _unknown_subject_keys(link: PeopleLink | None) -> Keys:
    """Return the key that leaves out a log's few people who are not in the subject table.

    A gate meets visitors and former staff. Many more than that mean that the ids do not fit, which the run reports.
    """
    if link is None or not link.is_log or link.subject_list is None:
        return {}
    share_listed = share_known(link.sides[0].people, link.subject_list.ids.distinct)
    if not _LEAST_SHARE_LISTED <= share_listed < 1:
        return {}
    remark = f"{1 - share_listed:.1%} of the people are not in {link.subject_list.table}, and their rows are left out"
    return {"unknown_subjects": Assumed("exclude", remark)}


def _notes(reading: TrialReading) -> list[str]:
    """Return what the user should know about the limits of a reading, and about other ways to read the table."""
    table = reading.table
    link = reading.link
    notes = []
    if link is None and reading.label is not None and id_columns(table) and table.form != "openbr":
        notes.append(
            f"The ids in {table} do not show whose the samples are, so each trial counts as a person and the intervals "
            "may be too narrow. Give init a table of samples and their subjects too."
        )
    if link is not None and link.is_log and (duration := duration_column(table)):
        notes.append(
            f"For durations and failures to acquire, read {table} also under the system's `transactions`, with "
            f'only_stage = "acquire" and duration = "{duration}".'
        )
    if table.layout == "bob_csv":
        notes.append(
            f"{table} is read as 1:1 trials. For 1:N searches, put in place of `comparisons`: identification = "
            f'{{ scores = {{ path = "{table.path}", layout = "bob_csv" }}, rank = 1 }}, with a threshold `value`.'
        )
    for name, column in table.columns.items():
        if "threshold" in name.casefold() and column.distinct_count > 1:
            notes.append(
                f"{table}: the column {name!r} varies, but the draft applies one threshold to everyone. If the "
                "system's depends on the group, fill in its `threshold.by_group`."
            )
    return notes


# ---- The threshold


def threshold_keys(readings: Sequence[TrialReading]) -> Keys:
    """Return the threshold that was in use, where the data show it, or else a target FMR, if it can be measured."""
    can_measure_fmr = all(reading.link is None or reading.link.non_mated.any() for reading in readings)
    if not can_measure_fmr and (logged := _logged_threshold(readings)):
        return {"value": logged}
    has_one_system = len(readings) == 1 and len(_system_columns(readings[0])) == 1
    if has_one_system and (in_use := _threshold_in_use(readings[0])):
        return {"value": in_use}
    if can_measure_fmr:
        return {"target_fmr": Noted(0.001, TARGET_REMARK)}
    return {"value": Open(0.5, "write the threshold that was in use. With no non-mated trials, none can be worked out")}


def _logged_threshold(readings: Sequence[TrialReading]) -> Noted | None:
    """Return the number in the columns that are named as thresholds, if they all hold the same one throughout."""
    columns = []
    values: set[str] = set()
    for reading in readings:
        for name, column in reading.table.columns.items():
            if "threshold" in name.lower():
                columns.append(column)
                values.update(column.distinct)
    if len(values) != 1 or not columns[0].is_numeric:
        return None
    return Noted(float(np.nanmax(columns[0].numbers)), f"from the column {columns[0].name}")


def _threshold_in_use(reading: TrialReading) -> Noted | None:
    """Return the threshold that turns the table's scores into its decisions, if it has both and one does."""
    decision = decision_column(reading.table)
    if decision is None or decision is reading.score:
        return None
    threshold = threshold_behind(decision, reading.score)
    if threshold is None:
        return None
    return Assumed(threshold, f"the column {decision.name} changes at about this score. Write the exact value in use")
