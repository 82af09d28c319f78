"""Drafting the plan's settings for a table of 1:1 scores or decisions.

Terms used here:

- *Keys* (`Keys`) are settings of the plan, the TOML file that configures an evaluation. A `Draft` collects them.
- A value in the plan may be wrapped with a remark for the user: `Noted` only explains the value, `Assumed` asks the
  user to check it, and `Open` is a question that the user must answer, whose value is only a stand-in.
- A `FilePreview` holds some rows of a data file as text, and a `DataColumn` is one column of it.
- A *reading* (`TrialReading`) is such a table with the columns found in it: `score`, and `label`, which says whether
  each trial is mated. A column's *role* is the plan key that names it, such as "probe" or "score".
- A reading's *link* (`PeopleLink`) says how its ids lead to people, or is None if that is unknown. `link.sides` has the
  probe's *side* and then the reference's, but omits a side that names nobody. A side `is_direct` if its column holds
  ids of people and not of samples. `link.mated` marks the rows with the same person on both sides.
- A table with *one person per row*, such as a gate's log, holds people's own attempts, which are all mated.
- A *key file* is a separate file with the labels or the pairs of ids that go with the scores.
- A *layout* is a known file format of another tool, such as "kaldi".
- An *instance* is one of a person's eyes or fingers.
"""

import json
from collections.abc import Sequence

from evenmatch.draft.attempt_columns import species_column, transaction_keys
from evenmatch.draft.attributes import add_id_fields, add_row_attributes
from evenmatch.draft.columns import (
    BONA_FIDE,
    MATCH,
    NON_MATCH,
    DataColumn,
    direction_of,
    is_constant,
    separation,
    share_constant,
    share_found,
)
from evenmatch.draft.files import FilePreview, is_made_up_name
from evenmatch.draft.keys import Assumed, Draft, Keys, Noted, Open, comma_list, path_or_keys
from evenmatch.draft.linking import MOST_GROUPS, PeopleLink, column_probe_likeness
from evenmatch.draft.lookups import Lookups
from evenmatch.draft.reading import TrialReading
from evenmatch.draft.roles import decision_column, duration_column, id_columns, score_columns
from evenmatch.draft.thresholds import UNDISCLOSED, threshold_in_use
from evenmatch.read.formats.batch import YES_NO_WORDS
from evenmatch.read.formats.layouts import ATTACK_COLUMNS, LAYOUTS
from evenmatch.read.people.columns import SIDES, side_names
from evenmatch.vocabulary import is_score_name, name_suggests, normalised_name, probe_likeness

DIRECTIONS = '"similarity" if higher scores are more alike, else "distance"'
_LEAST_SHARE_LISTED = 0.8  # Of a log's people, the share that the subject table must list for the rest to be excluded.
_MOST_SYSTEMS = 20  # The most different values in a column that names each row's system.
_LEAST_SEPARATION_OF_INTEGERS = 0.5  # As 2 AUC - 1, so this is an AUC of 0.75.
_LEAST_SHARE_OF_ONE_PERSON = 0.9  # Of the ids in a column of sessions, the share that must go with just one person.
_ENOUGH_TRIALS_TO_SHOW_DIRECTION = 20
_HEADERLESS_LAYOUTS = ("bob2", "bob4", "bob5", "kaldi", "ijb", "kaldi_trials", "voxceleb", "speechbrain", "sasv")


def add_comparisons(draft: Draft, reading: TrialReading, lookups: Lookups) -> list[str]:
    """Add a system for each column of scores in a table, or one for its column of decisions. Return their names.

    Any variables (such as sex) and conditions (such as the device) in the table's other columns are added too.
    """
    table = reading.table
    link = reading.link
    people_columns = _people_columns(reading)
    scores = system_columns(reading)
    subject_pattern = add_id_fields(draft, link) if link else None
    used_columns = {*people_columns.values(), *(score.name for score in scores), *_auxiliary_columns(reading)}
    attempt_keys = _attempt_keys(table, people_columns)
    used_columns |= {table.assigned_columns.get(role, "") for role in ("transaction", "attempt", "attack_type")}
    attribute_columns = add_row_attributes(draft, table, link, taken=used_columns)
    used_columns |= attribute_columns
    has_one_person_per_row = link is not None and link.has_one_person_per_row
    systems_question = None if has_one_person_per_row else question_on_stacked_systems(table, used_columns)

    names = []
    for score in scores:
        holds_scores = not score.holds_yes_no and score.is_numeric
        column_of_role = people_columns | {"score" if holds_scores else "decision": score.name}
        keys = _file_and_column_keys(table, column_of_role, link)
        if subject_pattern:
            keys["subject_pattern"] = subject_pattern
        keys |= _questions_on_people(reading, lookups)
        if holds_scores:
            # `extra_keys` has a direction only if the file itself states one, as an OpenBR matrix does.
            keys["direction"] = table.extra_keys.get("direction") or _direction(reading, score)
            keys |= failure_keys(score)
        else:
            keys |= _decision_keys(score)
        keys |= attempt_keys | unknown_subject_keys(link)
        if systems_question:
            keys["path"] = Open(keys["path"], systems_question)
        tables = {"comparisons": keys}
        if not holds_scores:
            tables["threshold"] = dict(UNDISCLOSED)
        names.append(draft.add_system(score.name if len(scores) > 1 else table.name, tables))

    if not table.layout:
        draft.note_unused(str(table), _unused_columns(table, used_columns))
    draft.notes += _notes(reading)
    return names


# ---- Which column plays which role


def _people_columns(reading: TrialReading) -> dict[str, str]:
    """Return, by role, the names of the columns that say whom each trial compares and whether it is mated.

    An example is {"mated": "label", "reference": "image_1", "probe": "image_2"}.
    """
    column_of_role = {"mated": reading.label.name} if reading.label else {}
    link = reading.link
    if link is None:
        # The two columns with the most different ids are taken for the samples. The user then has only to write the
        # `subject_pattern`, the regular expression that takes the person out of a sample's id.
        ids = reading.ids
        if len(ids) >= 2:
            two_most_varied = sorted(ids, key=lambda column: -column.distinct_count)[:2]
            in_table_order = [column for column in ids if column in two_most_varied]
            reference, probe = sorted(in_table_order, key=column_probe_likeness)
            column_of_role |= {"reference": reference.name, "probe": probe.name}
        return column_of_role
    if link.has_one_person_per_row:
        return column_of_role | {"subject": link.sides[0].column.name}

    for side_name, side in (("reference", link.reference), ("probe", link.probe)):
        if side is not None:
            role = f"{side_name}_subject" if side.is_direct else side_name
            column_of_role[role] = side.column.name
        elif link.anonymous_sample_ids is not None:  # This side names nobody, but has a column of sample ids.
            column_of_role[side_name] = link.anonymous_sample_ids.name
    if len(link.instance_columns) == 1:  # A plan can name only one such pair of a probe's and a reference's column.
        probe, reference = link.instance_columns[0]
        column_of_role |= {"probe_instance": probe.name, "reference_instance": reference.name}
    return column_of_role


def _attempt_keys(table: FilePreview, people_columns: dict[str, str]) -> Keys:
    """Return the keys for the columns of transactions, attempts and species of attack, where they have other names."""
    if table.layout or table.made_up_header or not people_columns:
        return {}
    keys = transaction_keys(table, people=list(people_columns.values()))
    if isinstance(keys.get("transaction"), Open):  # A table of scores may have sessions for many other reasons.
        del keys["transaction"], table.assigned_columns["transaction"]
    species = species_column(table)
    if (
        species
        and species.cells.has_nulls()
        and normalised_name(species.name) not in map(normalised_name, ATTACK_COLUMNS)
    ):
        table.assigned_columns["attack_type"] = species.name
        keys["attack_type"] = Assumed(species.name, "a row in which this is filled in is taken for an attack")
    return keys


def system_columns(reading: TrialReading) -> list[DataColumn]:
    """Return the columns that hold the scores of a system each, or just `reading.score` if no column qualifies.

    A column qualifies if it is named as scores. Any other must not merely describe a sample, and must separate mated
    from non-mated trials. `separation` is 2 AUC - 1 between the two, or 0 unless the gap is clear. Any clear gap will
    do for a column of fractions, whereas whole numbers need a large one.
    """
    mated = reading.mated
    non_mated = reading.non_mated
    ids = [side.column for side in reading.link.sides] if reading.link else []
    # If no column is named as scores and no trial is non-mated, nothing favours one column of fractions: all are kept.
    has_no_evidence = not is_score_name(reading.score.name) and not non_mated.any()

    systems = []
    for column in score_columns(reading.table):
        if is_score_name(column.name):
            systems.append(column)
        elif not any(_describes_samples(column, id_column) for id_column in ids):
            least_gap = 0 if column.is_fractional else _LEAST_SEPARATION_OF_INTEGERS
            separates = column not in ids and abs(separation(column.numbers, mated, non_mated)) > least_gap
            if separates or (column.is_fractional and has_no_evidence):
                systems.append(column)
    return systems or [reading.score]


def _describes_samples(column: DataColumn, ids: DataColumn) -> bool:
    """Return whether a column has one value for each of some recurring ids, as a sample's quality does."""
    return not ids.is_unique and is_constant(column.cells, within=ids.cells)


def _auxiliary_columns(reading: TrialReading) -> set[str]:
    """Return the names of the columns of instances, thresholds and decisions.

    They must not be drafted as variables or conditions, nor reported to the user as unused. A column of decisions
    counts only if it is named so, or if a threshold on the scores reproduces it.
    """
    names = {name for name in reading.table.columns if name_suggests(name, "decision_or_threshold")}
    if reading.link:
        for probe, reference in reading.link.instance_columns:
            names |= {probe.name, reference.name}
    decision = decision_column(reading.table)
    if decision is not None and threshold_in_use(reading) is not None:
        names.add(decision.name)
    return names


def _unused_columns(table: FilePreview, used: set[str]) -> list[str]:
    """Return the columns to report as unused: those outside `used` that could matter to the user.

    Row numbers are not reported, nor is a column that says "bonafide" (no attack) on every row. Nor are the columns of
    a key file in a known layout, since the layout says what they all hold.
    """
    if table.key_file and table.key_file.layout:
        used = used | set(table.key_file.columns)
    return [
        name
        for name, column in table.columns.items()
        if name not in used and not column.is_row_number and not column.cells.is_in(BONA_FIDE).all()
    ]


# ---- The keys that read the files


def _file_and_column_keys(table: FilePreview, column_of_role: dict[str, str], link: PeopleLink | None) -> Keys:
    """Return the keys that say how to read the scores and any key file, and which column has each role.

    A role usually needs no key if its column has the role's own name, apart from case and punctuation.
    """
    # The columns of a file without a header are named after their roles.
    new_names = {
        column: role for role, column in column_of_role.items() if is_made_up_name(column) and role not in table.columns
    }
    keys = trial_list_keys(table, new_names, link)
    if table.key_file is not None:
        keys["key"] = _key_file_value(table.key_file, new_names, link)

    has_two_sides = link is not None and len(link.sides) == 2 and not link.has_one_person_per_row
    for role, column in column_of_role.items():
        name = new_names.get(column, column)
        always_stated = role in ("decision", "subject", "probe_instance", "reference_instance")
        if normalised_name(name) == normalised_name(role) and not always_stated:
            continue
        # A word for a side, such as "query" or "enrolled", counts 2, and one for the order, as in `image_1`, counts 1.
        name_gives_side = abs(probe_likeness(name)) >= 2
        if has_two_sides and role in ("probe", "probe_subject") and not name_gives_side:
            keys[role] = Noted(name, "the names do not say which side is the probe")
        elif role == "probe_instance" and not name_suggests(column, "instance"):
            remark = "this is taken to tell eyes or fingers apart, since trials across its values score as non-mated"
            keys[role] = Assumed(name, remark)
        elif role == "subject":
            keys[role] = Assumed(name, "every row is taken for this person's own attempt, and so as mated")
        else:
            keys[role] = name
    if link is not None and len(link.sides) == 1:  # Only one side's people are known, as with speakers' models.
        anonymous_side = "probe" if link.probe is None else "reference"
        keys[f"{anonymous_side}_subject"] = Noted("", "this side names nobody")
    return keys


def _key_file_value(key_file: FilePreview, new_names: dict[str, str], link: PeopleLink | None) -> object:
    """Return the value of the plan's setting `key`, which says how to read the key file.

    It is the file's path, or else a dictionary of the path and further settings. One of those is `on`, the columns by
    which the file is joined to the scores. If `on` is an open question, the whole value is `Open`.
    """
    keys = trial_list_keys(key_file, new_names, link)
    on = keys.get("on")
    if isinstance(on, Open):
        return Open(keys | {"on": on.value}, f"{on.remark}, as in {{ path = {json.dumps(keys['path'])}, on = [...] }}")
    if isinstance(on, list):
        keys["on"] = [new_names.get(name, name) for name in on]
    return path_or_keys(keys)


def trial_list_keys(table: FilePreview, new_names: dict[str, str], link: PeopleLink | None = None) -> Keys:
    """Return the keys that say how to read a file of trials, such as its `path`.

    A file without a header has made-up column names, and `new_names` maps some of those to roles. For such a file, the
    keys give a known `layout` if one fits the roles, and otherwise list the names in `columns`.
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
    """Return whether a file without a header has the columns of the layout `name`, in the layout's order.

    `columns` has, for each column of the file, its role or, if it has none, its made-up name.
    """
    layout = LAYOUTS[name]
    expected = layout.columns or ()
    # A file may lack the layout's last columns, if those are optional.
    fewest_columns = len(expected) - layout.optional_column_count
    if not fewest_columns <= len(columns) <= len(expected):
        return False
    # A column without a role still fits where the layout expects something that the draft did not look for: the ids
    # of samples, if the people have their own columns, or the attack types in the third column of a SASV list.
    roles_not_looked_for = {"probe", "reference"} if "probe_subject" in columns else set()
    if name == "sasv" and "bonafide" in table.rows[table.made_up_header[2]]:
        roles_not_looked_for.add("attack_type")
    for column, role in zip(columns, expected, strict=False):
        if column != role and not (is_made_up_name(column) and role in roles_not_looked_for):
            return False
    # VoxCeleb's layout takes the people out of the sample ids, which would be wrong if the ids were not found to name
    # any. A list of just three columns, a label and two ids, is accepted even so.
    if layout.subject_pattern and link is None and table.rows.width > 3:
        return False
    if name == "ijb":  # IJB's lists have no scores, and their labels are 0 and 1.
        if "score" in columns:
            return False
        if "mated" not in columns:
            return True
        label_name = table.made_up_header[columns.index("mated")]
        return table.columns[label_name].is_numeric
    return True


# ---- Questions


def question_on_stacked_systems(table: FilePreview, used: set[str]) -> str | None:
    """Return a question if a column outside `used` seems to name each row's system, as `algorithm` would.

    The rows of different systems must not be pooled.
    """
    for name, column in table.columns.items():
        has_few_names = 1 < column.distinct_count <= _MOST_SYSTEMS and not column.is_fractional
        if name not in used and name_suggests(name, "matcher") and has_few_names:
            return (
                f"does the column {name} name systems ({comma_list(column.distinct, most=3)})? If so, save a file or a "
                f'column of scores for each, and run init again. If they are one system, write "{table.path}"'
            )
    return None


def _questions_on_people(reading: TrialReading, lookups: Lookups) -> Keys:
    """Return any `Open` keys that ask who is in the trials. The result is empty if nothing is in doubt.

    Only the first of these doubts is raised: the people are unknown; the labels contradict the ids; no trial is mated;
    the rows may not be people's own attempts; several columns give the instance.
    """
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
        probe, reference = link.sides  # Without labels, a link always has both sides.
        # This is plausible if a subject table lists the people and some occur on both sides, though in different rows.
        if link.subject_list is None or not probe.people.is_in(reference.people.implode()).any():
            question = (
                f"no trial has the same person on both sides, where ids are like {probe.people[0]!r} and "
                f"{reference.people[0]!r}. Spell the ids alike or, if there are only non-mated trials, write "
                f'"{probe.column.name}"'
            )
            return {"probe_subject": Open(probe.column.name, question)}
    if link.has_one_person_per_row:
        return _question_on_own_attempts(reading, people=link.sides[0].column)
    return _question_on_several_instances(link)


def _question_on_own_attempts(reading: TrialReading, people: DataColumn) -> Keys:
    """Return an `Open` key `subject` if a table that seems to have one person per row may have references too.

    That is so if, besides the column `people`, there is a column of many ids whose values are shared between people.
    """
    for column in reading.ids:
        has_few_values = column.distinct_count <= MOST_GROUPS
        if column is people or has_few_values or name_suggests(column.name, "condition", "measurement", "transaction"):
            continue
        if is_constant(column.cells, within=people.cells):  # It has one value for each person, and so describes them.
            continue
        # The id of a transaction or a session goes with one person, whereas a reference would be tried by several.
        share_of_ids_with_one_person = share_constant(people.cells, within=column.cells)
        if share_of_ids_with_one_person < _LEAST_SHARE_OF_ONE_PERSON:
            question = (
                f'write "{people.name}" if every row is that person\'s own attempt. If {column.name} says whom they '
                "were compared with, give init the table that explains it"
            )
            return {"subject": Open(people.name, question)}
    return {}


def _question_on_several_instances(link: PeopleLink) -> Keys:
    """Return `Open` keys that ask the user to merge the columns of instances, if each side has more than one.

    A plan can name only one such column for each side. No question is needed if all the columns have the usual names,
    such as `probe_hand` and `probe_finger`, since an evaluation combines those by itself.
    """
    names: list[str] = []
    for probe, reference in link.instance_columns:
        names += [probe.name, reference.name]
    usual_names: set[str] = set()
    for side in SIDES:
        for part in ("eye", "hand", "finger"):
            usual_names.update(map(normalised_name, side_names(side, part)))
    if len(names) <= 2 or set(map(normalised_name, names)) <= usual_names:
        return {}
    question = Open(
        names[0],
        f"{comma_list(names)} all tell eyes or fingers apart. Join them into a column for each side, and name those",
    )
    return {"probe_instance": question, "reference_instance": question}


def _questions_without_link(reading: TrialReading, lookups: Lookups) -> Keys:
    """Return `Open` keys that ask for what would identify the people, for trials whose people are unknown.

    Trials with labels can be evaluated without knowing the people. So nothing is asked of those, unless they have ids
    and the user also gave a table of people, which the ids were presumably meant to lead to.
    """
    table = reading.table
    ids = [column.name for column in reading.ids]
    if reading.label is not None and (lookups.likeliest_subject_list is None or not ids):
        return {}
    if table.lacks_id_lists:  # An OpenBR matrix of scores, without the lists that name its rows and columns.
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
    return {"subject_pattern": Open("(.*)", question)}  # The stand-in takes each whole id for a person.


# ---- What the scores and decisions mean


def _direction(reading: TrialReading, score: DataColumn) -> Noted:
    """Return "similarity" or "distance" for a column of scores, wrapped to say how sure that is.

    1. It is `Noted` if mated trials clearly score higher or lower than non-mated ones or, failing that, if the system's
       matches do so against its non-matches.
    2. It is `Open` if there are enough trials of both kinds and yet they score alike, since the scores may then have
       been put with the wrong rows. This is not suspected if the scores' own file surely names the people.
    3. It is `Assumed` from the column's name, if that is a name for scores or no trial's kind is known.
    4. Otherwise it is `Open`.
    """
    mated = reading.mated
    non_mated = reading.non_mated
    if direction := direction_of(score.numbers, mated, non_mated):
        return Noted(direction, "as the scores of the mated trials show")
    decision = decision_column(reading.table)
    if decision is not None:
        direction = direction_of(score.numbers, decision.decided_as(MATCH), decision.decided_as(NON_MATCH))
        if direction:
            return Noted(direction, f"as the column {decision.name} shows")

    own_file_names_people = (
        reading.table.key_file is None and reading.link is not None and reading.link.ids_are_surely_people
    )
    if min(mated.sum(), non_mated.sum()) >= _ENOUGH_TRIALS_TO_SHOW_DIRECTION and not own_file_names_people:
        question = "mated and non-mated trials score alike, so check that the scores go with these rows. Then write "
        return Open("similarity", question + DIRECTIONS)
    if is_score_name(score.name) or not (mated.any() or non_mated.any()):
        return direction_by_name(score.name)
    return Open("similarity", f"the data do not show it. Write {DIRECTIONS}")


def direction_by_name(score_name: str) -> Noted:
    """Return the direction that the name of a column of scores suggests, marked for the user to check."""
    direction = "distance" if name_suggests(score_name, "distance") else "similarity"
    return Assumed(direction, f"only the column's name suggests it: {DIRECTIONS}")


def failure_keys(score: DataColumn) -> Keys:
    """Return the key `failure_values`, if a column of scores has values that may mark a failed comparison.

    If they are all words, such as "FAIL", the key is `Assumed`. An outlying code such as -1 could be a true score, so
    it makes the key `Open`.
    """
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
    """Return the keys that translate a column's decisions, where they are not standard words such as "yes" or 0.

    A word such as "granted" goes in `values` with its meaning. A word that states no decision goes in `failure_values`.
    """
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


def unknown_subject_keys(link: PeopleLink | None) -> Keys:
    """Return the key that excludes people who are not in the subject table, for a table with one person per row.

    A gate's log includes visitors and former staff, so a few such people are expected. If more than 20% are missing,
    the ids probably do not match, and no key is returned so that the evaluation reports the error.
    """
    if link is None or not link.has_one_person_per_row or link.subject_list is None:
        return {}
    share_listed = share_found(link.sides[0].people, among=link.subject_list.ids.distinct)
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
    if link is not None and link.has_one_person_per_row and (duration := duration_column(table)):
        notes.append(
            f"For durations and failures to acquire, read {table} also under the system's `transactions`, with "
            f'only_stage = "acquire" and duration = "{duration}".'
        )
    if table.layout == "bob_csv":  # The toolkit Bob writes 1:1 trials and 1:N searches alike.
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
