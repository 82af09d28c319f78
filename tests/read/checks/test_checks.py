"""The checks of who is mated, on synthetic trials. Expected counts come from the truth that made each file."""

import copy
import itertools

import numpy as np
import polars as pl
import pytest

from evenmatch.analysis.pipeline import measure_system
from evenmatch.analysis.study import Study
from evenmatch.plan.load import parse_plan
from evenmatch.questions import Question
from evenmatch.read.demographics.subjects import read_population
from evenmatch.read.inputs import Inputs
from evenmatch.tally.runner import LocalRunner

THRESHOLD = 2.0
FINGERS = ["thumb", "index", "middle"]
BY_FOLDER = {"subject_pattern": "^([^/]+)/"}


def plan_of(folder, table, keys=None, **more):
    table.write_csv(folder / "scores.csv")
    comparisons = {"path": "scores.csv", "absent": "not_compared"} | (keys or {})
    return {
        "format": 1,
        "threshold": {"value": THRESHOLD},
        "analysis": {"skip": ["scores", "sweep", "robustness"]},
        "systems": {"a": {"comparisons": comparisons}},
        **more,
    }


def counted(folder, plan, threads=2):
    """The false non-matches, mated trials, false matches and non-mated trials."""
    plan, inputs = parse_plan(plan, "the plan"), Inputs(folder)
    study = Study(plan, inputs, read_population(plan, inputs), LocalRunner(threads=threads))
    metrics = {metric.name: metric.overall for metric in measure_system(study, "a").measurements.metrics}
    fnmr, fmr = metrics["fnmr"], metrics["fmr"]
    return fnmr.total_errors, fnmr.total_trials, fmr.total_errors, fmr.total_trials


def true_counts(scores, mated, non_mated):
    matches = np.asarray(scores) >= THRESHOLD
    return (~matches & mated).sum(), mated.sum(), (matches & non_mated).sum(), non_mated.sum()


def asked(folder, plan, match, threads=2):
    with pytest.raises(Question, match=match) as raised:
        counted(folder, plan, threads)
    return raised.value


def answered(plan, answer):
    assert answer.keys
    plan = section = copy.deepcopy(plan)
    for name in answer.section:
        section = section[name]
    for key, value in answer.keys.items():
        if value is None:
            del section[key]
        else:
            section[key] = value
    return plan


class Trials:
    """Random pairs of people, half of them of one person. Each side has a hand, a finger, a session and a shot."""

    def __init__(self, rows=800, people=40, seed=0):
        self.random = random = np.random.default_rng(seed)
        person = random.integers(people, size=rows)
        self.same_person = np.arange(rows) % 2 == 0
        other = np.where(self.same_person, person, (person + random.integers(1, people, rows)) % people)
        self.probe = {"person": person, "shot": random.integers(5, size=rows)}
        self.reference = {"person": other, "shot": random.integers(5, 10, rows)}
        for name, count in (("hand", 2), ("finger", 3), ("session", 3)):
            self.probe[name] = random.integers(count, size=rows)
            is_kept = random.random(rows) < 0.5
            self.reference[name] = np.where(is_kept, self.probe[name], random.integers(count, size=rows))
        self.noise = random.normal(size=rows)

    def agree(self, *names):
        return np.all([self.probe[name] == self.reference[name] for name in ("person", *names)], axis=0)

    def table(self, name_of, scores, **columns):
        sides = {}
        for side, fields in (("probe", self.probe), ("reference", self.reference)):
            sides[side] = [name_of(**row) for row in pl.DataFrame(fields).iter_rows(named=True)]
        return pl.DataFrame({**sides, "score": scores, **columns})

    def of_subjects(self, scores, **columns):
        people = {"probe_subject": self.probe["person"], "reference_subject": self.reference["person"]}
        return pl.DataFrame({**people, "score": scores, **columns})


def by_session(person, session, shot, **_):
    return f"p{person}/s{session}_{shot}.png"


def with_finger(person, hand, finger, shot, **_):
    return f"{person}/{['Left', 'Right'][hand]}_{shot}_{FINGERS[finger]}.bmp"


@pytest.mark.parametrize(
    ("name_of", "pattern", "instance"),
    [
        (with_finger, "^([^/]+)/", ("hand", "finger")),
        (with_finger, "^(?P<subject>[^/]+)/(?P<instance>[A-Za-z]+)", ("hand", "finger")),
        (lambda person, hand, shot, **_: f"S1{person:03}{'LR'[hand]}{shot:02}", r"S(\d+)", ("hand",)),
        (lambda person, finger, shot, **_: f"{person:03}{finger}{shot}x", r"^(\d{3})", ("finger",)),
    ],
)
def test_other_fingers_in_the_ids_are_asked_about_and_either_answer_runs(tmp_path, name_of, pattern, instance):
    trials = Trials()
    mated = trials.agree(*instance)
    scores = trials.noise + 4 * mated
    plan = plan_of(tmp_path, trials.table(name_of, scores), {"subject_pattern": pattern})
    question = asked(tmp_path, plan, "score like impostors")
    assert counted(tmp_path, answered(plan, question.answers[0])) == true_counts(scores, mated, ~trials.same_person)
    assert counted(tmp_path, answered(plan, question.answers[-1]))[1] > mated.sum()


def test_other_fingers_in_unused_columns_of_the_rows_or_of_the_samples(tmp_path):
    trials = Trials()
    mated = trials.agree("hand", "finger")
    scores = trials.noise + 4 * mated
    expected = true_counts(scores, mated, ~trials.same_person)
    columns = {"a1": trials.probe["hand"], "b1": trials.probe["finger"]}
    columns |= {"a2": trials.reference["hand"], "b2": trials.reference["finger"]}
    plan = plan_of(tmp_path, trials.of_subjects(scores, **columns))
    assert counted(tmp_path, answered(plan, asked(tmp_path, plan, "'a1' and 'a2'").answers[0])) == expected

    samples = pl.concat(pl.DataFrame(side) for side in (trials.probe, trials.reference))
    samples = samples.select(sample=pl.int_range(pl.len()), subject="person", a="hand", b="finger")
    samples.write_csv(tmp_path / "samples.csv")
    table = pl.DataFrame({"probe": np.arange(800), "reference": np.arange(800, 1600), "score": scores})
    plan = plan_of(tmp_path, table, samples={"path": "samples.csv"})
    assert counted(tmp_path, answered(plan, asked(tmp_path, plan, "samples' column").answers[0])) == expected


def test_other_fingers_show_without_impostors_and_in_undeclared_distances(tmp_path):
    trials = Trials()
    mated = trials.agree("hand", "finger")
    scores = trials.noise + 4 * mated
    plan = plan_of(tmp_path, trials.table(with_finger, scores).filter(trials.same_person), BY_FOLDER)
    question = asked(tmp_path, plan, "of them match")
    assert counted(tmp_path, answered(plan, question.answers[0])) == true_counts(scores, mated, mated & False)
    plan = plan_of(tmp_path, trials.table(with_finger, -scores), BY_FOLDER | {"direction": "similarity"})
    asked(tmp_path, plan, "score like impostors")


def test_a_column_that_is_only_named_like_an_instance(tmp_path):
    trials = Trials()
    scores = trials.noise + 4 * trials.same_person
    table = trials.of_subjects(scores, probe_hand=trials.probe["hand"], reference_hand=trials.reference["hand"])
    plan = plan_of(tmp_path, table)
    undone, confirmed = (answered(plan, answer) for answer in asked(tmp_path, plan, "score like mates").answers)
    assert counted(tmp_path, undone) == true_counts(scores, trials.same_person, ~trials.same_person)
    assert counted(tmp_path, confirmed) == true_counts(scores, trials.agree("hand"), ~trials.same_person)


@pytest.mark.parametrize(
    ("name_of", "pattern"),
    [
        (lambda person, shot, **_: f"{'FM'[person % 2]}/n{person}/{shot}.jpg", "^([^/]+)/"),
        (lambda person, shot, **_: f"{'FM'[person % 2]}/n{person}/{shot}.jpg", "^(?P<sex>[^/]+)/"),
        (lambda person, shot, **_: f"db/n{person}/{shot}.jpg", "^([^/]+)/"),
        (lambda person, session, shot, **_: f"visit{session}/n{person}_{shot}.jpg", "^([^/]+)/"),
        (lambda person, session, shot, **_: f"n{person}_v{session}/{shot}.jpg", "^([^/]+)/"),
        (lambda person, shot, **_: f"{'Ann_' * (person % 3)}Lee{person}_{shot:04}.jpg", "(.*)"),
    ],
    ids=["group", "named group", "one folder", "session", "visits as people", "images as people"],
)
def test_a_pattern_that_is_too_coarse_or_too_fine(tmp_path, name_of, pattern):
    trials = Trials()
    scores = trials.noise + 4 * trials.same_person
    variables = {"sex": {}} if "sex" in pattern else {}
    plan = plan_of(tmp_path, trials.table(name_of, scores), {"subject_pattern": pattern}, variables=variables)
    question = asked(tmp_path, plan, "two sides")
    expected = true_counts(scores, trials.same_person, ~trials.same_person)
    assert counted(tmp_path, answered(plan, question.answers[0])) == expected
    assert counted(tmp_path, answered(plan, question.answers[-1])) != expected


def test_images_as_people_with_the_diagonal(tmp_path):
    pairs = list(itertools.product(itertools.product(range(12), range(3)), repeat=2))
    mated = np.array([first[0] == second[0] and first != second for first, second in pairs])
    is_self = np.array([first == second for first, second in pairs])
    scores = np.where(is_self, 9, np.random.default_rng(0).normal(size=len(pairs)) + 4 * mated)
    names = [[f"n{person}_{shot}.jpg" for person, shot in side] for side in zip(*pairs, strict=True)]
    table = pl.DataFrame({"a": names[0], "b": names[1], "score": scores})
    plan = plan_of(tmp_path, table, {"probe_subject": "a", "reference_subject": "b"})
    question = asked(tmp_path, plan, "36 of the 36 mated trials that were checked have the perfect score 9")
    assert counted(tmp_path, answered(plan, question.answers[0])) == true_counts(scores, mated, ~mated & ~is_self)


@pytest.mark.parametrize(("each", "with_ids"), [(1, False), (4, False), (1, True)])
def test_self_comparisons_among_real_ones(tmp_path, each, with_ids):
    trials = Trials()
    scores = trials.noise + 4 * trials.same_person
    people = np.repeat(np.arange(40), each)
    perfect = 9 + trials.random.normal(0, 1e-6, len(people))
    own = pl.DataFrame({"probe_subject": people, "reference_subject": people, "score": perfect})
    table = pl.concat([trials.of_subjects(scores), own])
    if with_ids:
        table = table.with_columns(probe=pl.lit(1), reference=pl.when(pl.col("score") > 8.9).then(1).otherwise(2))
    plan = plan_of(tmp_path, table)
    set_aside, kept = (answered(plan, answer) for answer in asked(tmp_path, plan, "perfect score").answers)
    assert counted(tmp_path, set_aside) == true_counts(scores, trials.same_person, ~trials.same_person)
    assert counted(tmp_path, kept)[1] == 400 + len(people)


def test_equal_names_of_two_samples_are_not_silently_set_aside(tmp_path):
    trials = Trials()
    scores = trials.noise + 4 * trials.same_person
    plan = plan_of(tmp_path, trials.table(lambda person, session, **_: f"{person}/{session}", scores), BY_FOLDER)
    question = asked(tmp_path, plan, "their scores vary")
    expected = true_counts(scores, trials.same_person, ~trials.same_person)
    assert counted(tmp_path, answered(plan, question.answers[0])) == expected
    assert (
        counted(tmp_path, answered(plan, question.answers[1]))[1] == (trials.agree() & ~trials.agree("session")).sum()
    )


@pytest.mark.parametrize("fault", ["quality", "rank", "decision as label", "unused label"])
def test_an_unused_column_that_tells_the_kinds_apart_better(tmp_path, fault):
    trials = Trials(rows=1600)
    mated = trials.agree("hand") if fault == "unused label" else trials.same_person
    scores = trials.noise + 3 * mated
    if fault == "quality":
        table = trials.of_subjects(trials.random.random(1600), x=scores)
    elif fault == "rank":
        table = trials.of_subjects(scores, x=scores).with_columns(pl.col("score").rank().over("probe_subject"))
    elif fault == "decision as label":
        table = pl.DataFrame({"score": scores, "mated": scores > 1.7, "x": mated})
    else:
        table = trials.of_subjects(scores, x=mated)
    plan = plan_of(tmp_path, table, {"score": "score"})
    taken, ignored = (answered(plan, answer) for answer in asked(tmp_path, plan, "unused column 'x'").answers)
    expected = true_counts(scores, mated, ~trials.same_person)
    assert counted(tmp_path, taken) == expected
    assert counted(tmp_path, ignored) != expected


def test_a_key_that_is_out_of_step(tmp_path):
    trials = Trials()
    table = trials.of_subjects(trials.noise + 4 * trials.same_person)
    table.drop("score").write_csv(tmp_path / "key.csv")
    assert counted(tmp_path, plan_of(tmp_path, table.select("score"), {"key": "key.csv"}))[1] == 400
    plan = plan_of(tmp_path, table.select(pl.col("score").sort()), {"key": "key.csv"})
    assert counted(tmp_path, answered(plan, asked(tmp_path, plan, "by their order alone").answers[-1]))[1] == 400


def clean_tables(trials):
    noise, mated = trials.noise, trials.same_person
    scores = noise + 5 * mated
    crosses = trials.probe["session"] != trials.reference["session"]
    person = trials.probe["person"]
    yield trials.table(by_session, scores - 3 * (mated & crosses)), BY_FOLDER  # A real drop between sessions.
    yield trials.table(by_session, scores - 4.5 * crosses), BY_FOLDER  # All scores are lower between two devices.
    yield trials.table(by_session, noise + 0.8 * mated, row=np.argsort(np.argsort(mated))), BY_FOLDER  # A weak matcher.
    yield trials.of_subjects(np.minimum(scores, 4.5)), {}
    yield trials.of_subjects(np.where(mated & crosses, noise, np.minimum(noise + 9 * mated, 5))), {}  # Bad captures.
    yield trials.of_subjects(np.clip(np.round(scores * 2), 0, 11), raw=scores), {}
    yield trials.of_subjects(np.round(100 / (1 + np.exp(5 - 2 * scores)), 2)), {}
    yield trials.of_subjects(noise + 1.5 * mated, newer=scores, label=mated), {"score": "score"}
    yield trials.of_subjects(scores, accepted=scores > 4, by_group=scores > 1.5 + person % 2), {}
    for twins, lift in ((40, 3.5), (10, 5)):
        is_twin = ~mated & (person < twins) & crosses
        other = np.where(is_twin, person ^ 1, trials.reference["person"])
        ids = [[f"T{p // 2}{'ab'[p % 2]}" if p < twins else f"S{p}x" for p in side] for side in (person, other)]
        lifted = scores + lift * ((person ^ 1 == other) & (person < twins))
        yield pl.DataFrame({"probe_subject": ids[0], "reference_subject": ids[1], "score": lifted}), {}


def test_clean_files_are_not_stopped(tmp_path):
    for table, keys in clean_tables(Trials()):
        assert counted(tmp_path, plan_of(tmp_path, table, keys))[1] == 400


@pytest.mark.parametrize("most_rows", [1000, 1_000_000], ids=["read again", "read once"])
def test_one_small_file_of_mated_trials_among_many_is_found_whatever_the_threads(tmp_path, monkeypatch, most_rows):
    for module in ("checked", "comparisons"):
        monkeypatch.setattr(f"evenmatch.read.trials.{module}.ROWS_WITH_UNUSED", most_rows)
    trials = Trials(rows=12_000)
    scores = trials.noise + 4 * trials.agree("hand")
    table = trials.of_subjects(scores, a=trials.probe["hand"], b=trials.reference["hand"])
    plan = plan_of(tmp_path, table.head(1), {"path": "part-*.csv"})
    for number, part in enumerate(table.filter(~trials.same_person).iter_slices(500)):
        part.write_csv(tmp_path / f"part-{number}.csv")
    table.filter(trials.same_person).head(200).write_csv(tmp_path / "part-3b.csv")
    assert len({str(asked(tmp_path, plan, "of the 200 mated trials", threads)) for threads in (1, 3)}) == 1


def all_pairs(name_of, is_mate, people=30, samples=6):
    """Every pair of one person's samples and some of two people's, with who is truly mated and who non-mated."""
    rows = []
    for person, (first, second) in itertools.product(range(people), itertools.combinations(range(samples), 2)):
        for other in (person, (person + 1 + first) % people):
            mated = other == person and is_mate(person, first, second)
            rows.append((name_of(person, first), name_of(other, second), mated, other != person))
    table = pl.DataFrame(rows, schema=["probe", "reference", "mated", "non_mated"], orient="row")
    mated, non_mated = table["mated"].to_numpy(), table["non_mated"].to_numpy()
    scores = np.random.default_rng(0).normal(size=len(table)) + 5 * mated
    return table.select("probe", "reference", score=scores), mated, non_mated


def numbered(person, sample):
    return f"{person}/{sample + 8:02}.png"


@pytest.mark.parametrize("has_impostors", [True, False])
def test_eyes_that_a_range_of_numbers_tells_apart(tmp_path, has_impostors):
    table, mated, non_mated = all_pairs(numbered, lambda _, first, second: first // 3 == second // 3)
    kept = has_impostors | ~non_mated
    plan = plan_of(tmp_path, table.filter(kept), BY_FOLDER)
    question = asked(tmp_path, plan, "up to 10")
    expected = true_counts(table["score"], mated, non_mated & kept)
    assert counted(tmp_path, answered(plan, question.answers[0])) == expected


@pytest.mark.parametrize(("has_ids", "evidence"), [(True, "fall into sets"), (False, r"about \d+% score like")])
def test_eyes_that_nothing_tells_apart(tmp_path, has_ids, evidence):
    eyes = np.random.default_rng(0).permuted(np.tile([0, 1], (30, 3)), axis=1)
    table, _, _ = all_pairs(numbered, lambda person, first, second: eyes[person, first] == eyes[person, second])
    people = table.select("score", pl.col("probe", "reference").str.extract(r"(\d+)").name.suffix("_subject"))
    plan = plan_of(tmp_path, table, BY_FOLDER) if has_ids else plan_of(tmp_path, people)
    assert counted(tmp_path, answered(plan, asked(tmp_path, plan, evidence).answers[-1]))[1] == 450


@pytest.mark.parametrize("is_mate", [lambda _, a, b: a > 0, lambda _, a, b: b < 4, lambda person, a, b: person > 2])
def test_poor_samples_and_people_who_are_hard_to_match_pass(tmp_path, is_mate):
    table, mated, _ = all_pairs(numbered, is_mate)
    plan = plan_of(tmp_path, table, BY_FOLDER)
    if mated.sum() > 225:
        assert counted(tmp_path, plan)[1] == 450
    else:  # Most mated trials fail, which is asked about. But the two poor samples are not taken for another eye.
        assert not any("instance_pattern" in answer.keys for answer in asked(tmp_path, plan, "about").answers)


def test_an_id_that_stands_for_many_people(tmp_path):
    table, mated, non_mated = all_pairs(lambda person, sample: numbered(person - 1, sample), lambda p, *_: p > 0)
    plan = plan_of(tmp_path, table, BY_FOLDER, subjects={"numeric_ids": False})
    question = asked(tmp_path, plan, "are of '-1'")
    is_junk = (table["probe"].str.starts_with("-") | table["reference"].str.starts_with("-")).to_numpy()
    expected = true_counts(table["score"], mated, non_mated & ~is_junk)
    assert counted(tmp_path, answered(plan, question.answers[0])) == expected


def test_the_number_of_a_sample_taken_for_the_person(tmp_path):
    table, mated, non_mated = all_pairs(lambda person, sample: f"w_{person}_{sample}", lambda *_: True)
    plan = plan_of(tmp_path, table.filter(mated), {"subject_pattern": r"(\d+)$"})
    question = asked(tmp_path, plan, "would name 30")
    assert counted(tmp_path, answered(plan, question.answers[0])) == true_counts(
        table["score"], mated, non_mated & False
    )


@pytest.mark.parametrize(
    ("people", "lift", "evidence"), [(40, 0, "50% is chance"), (1, 3, "one person"), (0, 0, "match")]
)
def test_scores_that_do_not_bear_out_the_reading(tmp_path, people, lift, evidence):
    trials = Trials()
    table = trials.of_subjects(trials.noise + lift)
    if people == 1:
        table = table.with_columns(probe_subject=1, reference_subject=1)
    plan = plan_of(tmp_path, table if people else table.filter(trials.same_person))
    assert counted(tmp_path, answered(plan, asked(tmp_path, plan, evidence).answers[-1]))[1] >= 400
    assert counted(tmp_path, plan_of(tmp_path, table.head(20)))[1] >= 10  # This is too small to tell.


def test_a_column_that_marks_failures_whose_score_others_have_too(tmp_path):
    trials = Trials()
    mated, failed = trials.same_person, trials.random.random(800) < 0.08
    scores = np.where(failed, 0, np.maximum(0, trials.noise + 1 + 4 * mated))
    plan = plan_of(tmp_path, trials.of_subjects(scores, state=np.where(failed, "FAIL", "OK")))
    question = asked(tmp_path, plan, "holds 'FAIL'")
    assert counted(tmp_path, answered(plan, question.answers[0])) == true_counts(
        scores, mated & ~failed, ~mated & ~failed
    )
    # A decision is no mark of failure, though all that it rejects have the score 0.
    scores = np.where(trials.noise + 4 * mated < 1, 0, trials.noise + 4 * mated)
    table = trials.of_subjects(scores, verdict=np.where(scores > 0, "yes", "no"))
    assert counted(tmp_path, plan_of(tmp_path, table, {"failure_values": []}))[1] == 400


def test_equal_ids_with_scores_of_their_own_beside_columns_of_subjects(tmp_path):
    trials = Trials()
    is_self = trials.same_person & (np.arange(800) < 200)
    scores = trials.noise + 4 * trials.same_person + 9 * is_self
    shots = {"probe": trials.probe["shot"], "reference": np.where(is_self, trials.probe["shot"], 9)}
    plan = plan_of(tmp_path, trials.of_subjects(scores, **shots))
    question = asked(tmp_path, plan, "one name on both sides")
    expected = true_counts(scores, trials.same_person & ~is_self, ~trials.same_person)
    assert counted(tmp_path, answered(plan, question.answers[0])) == expected


def test_a_matcher_that_snaps_good_scores_to_the_top_passes(tmp_path):
    table, _, _ = all_pairs(numbered, lambda *_: True)
    snapped = table.with_columns(score=pl.when(pl.col("score") > 5.7).then(9).otherwise("score"))
    assert counted(tmp_path, plan_of(tmp_path, snapped, BY_FOLDER))[1] == 450


def test_forgeries_that_only_an_unused_column_marks(tmp_path):
    trials = Trials()
    forged = trials.probe["hand"] == 1
    scores = trials.noise + 3 * ~forged
    plan = plan_of(tmp_path, trials.of_subjects(scores, forgery=forged.astype(int)).filter(trials.same_person))
    question = asked(tmp_path, plan, "'forgery' holds '1'")
    expected = true_counts(scores, trials.same_person & ~forged, forged & False)
    assert counted(tmp_path, answered(plan, question.answers[0])) == expected


def by_light(lift, column):
    """Trials whose mates are only `lift` above the impostors between day and night, which ids and columns show."""
    trials = Trials(rows=1600)
    scores = trials.noise + np.where(trials.agree("hand"), 5, lift * trials.same_person)
    light = {"probe": trials.probe["hand"], "reference": trials.reference["hand"]}
    columns = {f"{side}_{column}": np.array(["day", "night"])[values] for side, values in light.items()}
    if column == "lone":
        columns = {column: light["probe"] != light["reference"]}
    table = trials.table(lambda person, hand, shot, **_: f"{person}/{'dn'[hand]}_{shot}.png", scores, **columns)
    return table, true_counts(scores, trials.same_person, ~trials.same_person)


@pytest.mark.parametrize(
    ("column", "lift", "declared"), [("light", 0, True), ("lone", 0.5, True), ("session", 0.5, False)]
)
def test_failures_that_a_condition_explains_are_counted(tmp_path, column, lift, declared):
    table, expected = by_light(lift, column)
    plan = plan_of(tmp_path, table, BY_FOLDER, conditions={column: {}} if declared else {})
    assert counted(tmp_path, plan) == expected


def test_an_undeclared_condition_at_chance_is_asked_about_and_the_first_answer_counts_it(tmp_path):
    table, expected = by_light(0, "session")
    plan = plan_of(tmp_path, table, BY_FOLDER)
    assert counted(tmp_path, answered(plan, asked(tmp_path, plan, "like impostors").answers[0])) == expected


def test_other_fingers_are_found_beside_a_hard_condition(tmp_path):
    trials = Trials(rows=1600)
    mated = trials.agree("finger")
    scores = trials.noise + mated * np.where(trials.agree("hand"), 5, 0.5)
    table = trials.table(
        with_finger, scores, probe_light=trials.probe["hand"], reference_light=trials.reference["hand"]
    )
    plan = plan_of(tmp_path, table, BY_FOLDER, conditions={"light": {}})
    answer = asked(tmp_path, plan, "like impostors").answers[0]
    assert counted(tmp_path, answered(plan, answer)) == true_counts(scores, mated, ~trials.same_person)


def test_a_weak_matcher_beside_near_copies_passes(tmp_path):
    table, copies, non_mated = all_pairs(lambda p, s: f"{p}/{s // 2}_{'ab'[s % 2]}", lambda _, a, b: a // 2 == b // 2)
    scores = np.where(copies, 8 + table["score"] / 100, table["score"] + 0.6 * ~non_mated)
    plan = plan_of(tmp_path, table.with_columns(score=scores), BY_FOLDER)
    assert counted(tmp_path, plan) == true_counts(scores, ~non_mated, non_mated)


def by_view(person, sample):
    return f"{person}_{['back', 'backlit', 'front', 'left', 'right', 'up'][sample]}_ear.jpg"


def test_one_view_at_chance_is_asked_about_and_a_hard_one_is_not(tmp_path):
    table, mated, non_mated = all_pairs(by_view, lambda _, first, second: first > 0)
    keys = {"subject_pattern": "^([^_]+)_"}
    plan = plan_of(tmp_path, table, keys)
    answer = asked(tmp_path, plan, "'back' against").answers[0]
    assert counted(tmp_path, answered(plan, answer)) == true_counts(table["score"], mated, non_mated)
    hard = table.with_columns(score=table["score"] + 0.6 * ~non_mated)
    assert counted(tmp_path, plan_of(tmp_path, hard, keys))[1] == 450


def test_instances_that_leave_no_mated_trial(tmp_path):
    table, _, _ = all_pairs(by_view, lambda *_: True)
    plan = plan_of(tmp_path, table, {"subject_pattern": "^([^_]+)_", "instance_pattern": "_([a-z]+)_"})
    answers = asked(tmp_path, plan, "no mated trial is left").answers
    assert [counted(tmp_path, answered(plan, answer))[1] for answer in answers] == [450, 0]


def test_one_view_at_chance_among_vectors(tmp_path):
    random = np.random.default_rng(0)
    ears = random.normal(size=(40, 2, 32))
    vectors = ears[:, [0, 1, 1, 1, 1, 1]].reshape(240, 32) + 0.7 * random.normal(size=(240, 32))
    np.savez(tmp_path / "ears.npz", vectors=vectors, ids=[by_view(*divmod(row, 6)) for row in range(240)])
    embeddings = {"path": "ears.npz", "subject_pattern": "^([^_]+)_", "instance_pattern": "_([a-z]+)_"}
    plan = plan_of(tmp_path, pl.DataFrame(), systems={"a": {"embeddings": embeddings}})
    for evidence in ("no mated trial is left", "back"):
        plan = answered(plan, asked(tmp_path, plan, evidence).answers[0])
    assert counted(tmp_path, plan)[1] == 40 * 10


@pytest.mark.parametrize("sexes", ["FF", "FM"])
def test_listed_pairs_who_score_as_mates_are_twins_only_if_they_have_one_sex(tmp_path, sexes):
    ids = [f"T{family:02}{member}" for family in range(12) for member in "ab"]
    rows = [(first, second) for first in ids for second in ids for _ in range(3)]
    is_family = np.array([first[:3] == second[:3] for first, second in rows])
    scores = np.random.default_rng(0).normal(4 * is_family)
    table = pl.DataFrame(rows, ["probe_subject", "reference_subject"], orient="row").with_columns(score=scores)
    pl.DataFrame({"subject": ids, "sex": list(sexes) * 12}).write_csv(tmp_path / "people.csv")
    plan = plan_of(tmp_path, table, subjects={"path": "people.csv"}, variables={"sex": {}})
    if sexes == "FM":
        plan = answered(plan, asked(tmp_path, plan, "score like mates").answers[-1])
    mated = np.array([first == second for first, second in rows])
    assert counted(tmp_path, plan) == true_counts(scores, mated, ~mated)
