"""`evenmatch size` and its Python form."""

import json
import math

import numpy as np
import pytest
from scipy import special, stats

from evenmatch.api.sample_size import size
from evenmatch.errors import InputError
from evenmatch.stats import mover
from evenmatch.stats.power.groups import SamplingDesign, error_correlation
from evenmatch.stats.power.limits import LimitTest
from evenmatch.stats.rates import Rates
from validation.designs import mated, sparse


@pytest.mark.parametrize(
    ("metric", "rate", "trials", "share", "people"),
    [
        ("fnmr", 0.03, 1, 0, 730),
        ("fnmr", 0.03, 10, 0.5, 225),
        ("fnmr", 0.01, 5, 0.2, 522),
        ("gfrr", 0.03, 6, 0.95, 600),
    ],
)
def test_reference_sizes_have_their_power_in_simulated_studies(cli, metric, rate, trials, share, people):
    """Each person's errors are drawn, and the studies take the evaluation's test. One standard error is 0.6 points."""
    options = f"--baseline {rate} --ratio 2 --trials-per-subject {trials} --subject-share {share} --json"
    assert json.loads(cli("size", "--metric", metric, *options.split()).stdout)["subjects_per_group"] == people
    generator = np.random.default_rng(0)

    def draw(level):
        effects = math.sqrt(share) * generator.standard_normal((4000, people))
        errors = generator.binomial(trials, special.ndtr((special.ndtri(level) + effects) / math.sqrt(1 - share)))
        return Rates.from_subjects(np.full(people, trials), errors, lump=trials if metric == "gfrr" else 1)

    assert np.mean(mover.difference(draw(2 * rate), draw(rate), 0.05).lower > 0) == pytest.approx(0.8, abs=0.025)


@pytest.mark.parametrize(("low", "high"), [(0.03, 0.06), (0.1, 0.15), (0.005, 0.015), (0.02, 0.2), (0.7, 0.9)])
def test_one_trial_each_has_its_power_by_enumeration(low, high):
    """Every outcome's binomial chance, with Jeffreys' limits and Newcombe's square-and-add written out."""
    people = size("fter", baseline=low, difference=high - low).subjects_per_group
    errors = np.arange(min(people, 200) + 1)
    rates, posterior = errors / people, stats.beta(errors + 0.5, people - errors + 0.5)
    down, up = np.maximum(0, rates - posterior.ppf(0.025)), np.maximum(0, posterior.ppf(0.975) - rates)
    found = rates[:, None] - rates > np.hypot(down[:, None], up)
    power = stats.binom.pmf(errors, people, high) @ found @ stats.binom.pmf(errors, people, low)
    assert power == pytest.approx(0.8, abs=0.025)


def test_one_trial_each_agrees_with_fleiss():
    """Fleiss's size for two proportions, without a continuity correction."""
    low, high, z = 0.1, 0.15, stats.norm.ppf([0.975, 0.8])
    plain = (z[0] * math.sqrt(2 * 0.125 * 0.875) + z[1] * math.sqrt(0.1 * 0.9 + 0.15 * 0.85)) ** 2 / (high - low) ** 2
    assert size("fter", baseline=low, ratio=1.5).subjects_per_group == pytest.approx(plain, rel=0.01)


def test_gfrr_allows_for_a_person_who_fails_every_transaction():
    question = {"baseline": 0.01, "ratio": 4, "trials_per_subject": 10, "subject_share": 0.5}
    assert size("gfrr", **question).subjects_per_group > 1.2 * size("frr", **question).subjects_per_group


@pytest.mark.parametrize("measure", ["rate", "difference", "ratio", "ratio_to_overall", "gini", "max_over_min"])
def test_only_large_groups_meet_a_limit(measure):
    limit = {"rate": 0.2, "difference": 0.1, "gini": 0.3}.get(measure, 2)
    sampling = SamplingDesign.planned("fnmr", 3)
    few, many = (LimitTest(sampling, groups, 0.1, measure, limit, 0.05) for groups in (5, 14))
    assert many.chance(10, runs=50) < 0.2
    assert few.chance(5000, runs=50) == many.chance(5000, runs=50) == 1
    assert many.expected(500).upper < limit


def test_mean_scores_agree_with_the_t_test():
    """statsmodels' noncentral t. Ours takes a t quantile for each group, so it asks for a person or two more."""
    from statsmodels.stats.power import TTestIndPower

    exact = TTestIndPower().solve_power(effect_size=0.25, alpha=0.05, power=0.8)
    assert 0 <= size("mated_score", difference=0.5, sd=2).subjects_per_group - exact < 3


@pytest.mark.parametrize(("rate", "share"), [(0.03, 0.5), (1e-3, 0.1), (0.6, 0.9)])
def test_error_correlation_agrees_with_scipy(rate, share):
    cut = stats.norm.ppf(rate)
    both = stats.multivariate_normal([0, 0], [[1, share], [share, 1]], abseps=1e-12, seed=0).cdf([cut, cut])
    assert error_correlation(rate, share) == pytest.approx((both - rate**2) / (rate * (1 - rate)), rel=1e-3)


@pytest.mark.parametrize(
    ("layout", "sampling"),
    [
        (mated(60, 8), SamplingDesign.planned("fnmr", 8, subject_share=0.45)),
        (sparse(60, 3), SamplingDesign.planned("fmr", 3, partners=10, subject_share=0.15, pair_share=0.15)),
    ],
)
def test_forecast_variance_agrees_with_simulated_studies(layout, sampling):
    generator = np.random.default_rng(0)
    rates = [layout.errors(generator, 0.05, 0.45).sum() / layout.total for _ in range(4000)]
    assert sampling.of(60).at(0.05).variance == pytest.approx(np.var(rates), rel=0.07)


@pytest.mark.parametrize(
    "question",
    [
        {"metric": "fnmr", "baseline": 0.02, "trials_per_subject": 4},
        {"metric": "fmr", "baseline": 1e-4, "groups": 4},
        {"metric": "fpir", "benchmark": 0.01},
        {"metric": "enrol_duration", "baseline": 12, "sd": 9},
    ],
)
def test_working_backwards_gives_the_gap_again(question):
    people = size(**question, ratio=1.5).subjects_per_group
    assert size(**question, subjects=people - 1).ratio > 1.5 * (1 - 1e-4)
    assert 1.49 < size(**question, subjects=people).ratio < 1.5 * (1 + 1e-4)


def test_comparisons_share_alpha():
    asked = {"metric": "fnmr", "baseline": 0.03, "ratio": 2}
    assert size(**asked, groups=4).subjects_per_group == size(**asked, alpha=0.05 / 6).subjects_per_group > 730
    assert size(**asked, groups=20).comparisons == 19
    assert size(**asked, groups=4, comparisons=1).subjects_per_group == 730


def test_no_shows_and_budget():
    found = size("fnmr", baseline=0.03, ratio=2, no_shows=0.2, cost_per_subject=10)
    assert (found.subjects_per_group, found.recruit_per_group, found.cost) == (730, 913, 18260)
    afforded = size("fnmr", baseline=0.03, budget=18260, no_shows=0.2, cost_per_subject=10)
    assert (afforded.subjects_per_group, afforded.ratio) == (730, pytest.approx(2, abs=1e-3))


def test_expected_interval_is_clopper_pearson_for_one_trial_each():
    exact = stats.binomtest(30, 1000).proportion_ci()
    assert size("fter", baseline=0.03, subjects=1000).intervals["baseline"] == pytest.approx(tuple(exact))


def test_a_limit_on_the_rate_has_the_binomial_chance_of_being_met():
    people = size("fter", baseline=0.01, limit=0.02, groups=1).subjects_per_group
    passing = [x for x in range(60) if stats.binomtest(x, people).proportion_ci().high <= 0.02]
    assert stats.binom.cdf(max(passing), people, 0.01) == pytest.approx(0.8, abs=0.05)


def test_meeting_a_limit_agrees_with_the_prototype():
    """Its separate simulation passed in 47% of runs with 3,000 people a group."""
    found = size("fnmr", baseline=0.01, limit=1.25, groups=4, trials_per_subject=5, power=0.5)
    assert 2850 < found.subjects_per_group < 3300


def test_equivalent_limits_take_the_same_people():
    """For two groups, max over geomean is the root of the ratio, and the Gini is (R - 1) / (R + 1)."""
    limits = {"ratio": 1.5, "max_over_geomean": math.sqrt(1.5), "gini": 0.2}
    sizes = [size("fnmr", baseline=0.05, limit=limits[name], measure=name).subjects_per_group for name in limits]
    assert sizes == pytest.approx([sizes[0]] * 3, rel=0.02)


def test_a_limit_on_a_difference_of_means_agrees_with_two_one_sided_tests():
    """The textbook size for equivalence, 2 (z(alpha/2) + z(beta/2))^2 / limit^2."""
    textbook = 2 * stats.norm.ppf([0.975, 0.9]).sum() ** 2 / 0.2**2
    assert size("mated_score", limit=0.2).subjects_per_group == pytest.approx(textbook, rel=0.08)


def test_too_few_people_detect_nothing():
    found = size("fnmr", baseline=0.5, subjects=3)
    assert found.ratio is None
    assert "cannot detect" in str(found)
    assert json.loads(found.to_json())["interval_width"] is None


def test_small_answers_are_raised_to_the_floor():
    found = size("mated_score", difference=3)
    assert found.subjects_per_group == 20
    assert "withholds" in found.warnings[0]


def test_it_prints_its_assumptions(cli):
    text = " ".join(cli("size", "--metric", "fmr", "--baseline", "1e-4", "--ratio", "2").stdout.split())
    assert "paired with everyone else" in text
    assert "10.0% of the variance" in text


@pytest.mark.parametrize(("name", "start"), [("c.svg", b"<?xml"), ("c.png", b"\x89PNG"), ("c.pdf", b"%PDF")])
def test_the_curve_is_written(tmp_path, name, start):
    question = {"c.svg": {"ratio": 2}, "c.png": {"subjects": 500}, "c.pdf": {"limit": 0.06, "groups": 1}}[name]
    size("fnmr", baseline=0.03, curve=tmp_path / name, **question)
    content = (tmp_path / name).read_bytes()
    assert content.startswith(start)
    assert name != "c.svg" or b">730<" in content


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("fnrm --baseline 0.03 --ratio 2", "Did you mean 'fnmr'"),
        ("fnmr --baseline 3 --ratio 2", "0.01 is 1%"),
        ("fnmr --baseline nan --ratio 2", "--baseline"),
        ("fnmr --ratio 2", "Give --baseline"),
        ("fnmr --baseline 0.03", "exactly one"),
        ("fnmr --baseline 0.03 --ratio 2 --subjects 50", "exactly one"),
        ("fnmr --baseline 0.03 --ratio 1", "--ratio"),
        ("fnmr --baseline 0.6 --ratio 2", "below 1"),
        ("fnmr --baseline 0.03 --ratio 1.0000001", "more than 100,000,000"),
        ("fnmr --baseline 0.03 --ratio 2 --subject-share 1", "--subject-share"),
        ("fnmr --baseline 0.03 --ratio 2 --partners 5", "fmr and non_mated_score"),
        ("fnmr --baseline 0.03 --budget 100", "--cost-per-subject"),
        ("fnmr --baseline 0.03 --budget 100 --cost-per-subject 90", "0 people"),
        ("fnmr --baseline 0.03 --limit 0.01", "Raise --limit"),
        ("fnmr --baseline 0.03 --ratio 2 --curve c.txt", ".svg"),
        ("fnmr --ratio 2 --pilot absent.json", "absent.json"),
        ("fmr --baseline 0.03 --ratio 2 --subject-share 0.5", "twice --subject-share"),
        ("mated_score --benchmark 0 --difference 1", "cannot be 0"),
        ("mated_score --ratio 2", "no ratio"),
        ("enrol_duration --baseline 9 --ratio 2", "--sd"),
        ("enrol_duration:p95 --baseline 9 --sd 2 --ratio 2", "by its mean"),
    ],
)
def test_bad_questions_say_what_to_change(cli, options, message):
    result = cli("size", "--metric", *options.split())
    assert result.exit_code == 2
    assert message in result.stderr


def test_python_raises_the_same_error():
    with pytest.raises(InputError, match="--groups"):
        size("fnmr", baseline=0.03, ratio=2, groups=2.5)


def test_a_limit_on_everyone_together_is_not_worded_as_one_on_groups():
    together, apart = (size("fnmr", baseline=0.1, limit=0.3, groups=groups) for groups in (1, 2))
    assert "group" not in together.answer and "--groups 1" not in str(together)
    assert "every group" in apart.answer and "--groups 1" in " ".join(apart.assumptions)


@pytest.mark.parametrize(("metric", "same_design"), [("frr", "fnmr"), ("far", "fmr")])
def test_a_rate_of_transactions_is_sized_like_the_rate_of_attempts_with_its_design(metric, same_design):
    question = {"baseline": 0.01, "ratio": 2, "trials_per_subject": 4}
    answer = size(metric, **question)
    assert answer.subjects_per_group == size(same_design, **question).subjects_per_group
    assert "transactions, however many attempts" in " ".join(answer.assumptions)


def test_more_transactions_do_little_for_gfrr():
    """If 2% never enrol and the rest fail 1% of their transactions, a person's errors correlate by about 0.66."""
    rate = 0.02 + 0.98 * 0.01
    correlation = (0.02 + 0.98 * 0.01**2 - rate**2) / (rate * (1 - rate))
    answer = size("gfrr", baseline=rate, ratio=2, trials_per_subject=6)
    assert error_correlation(rate, answer.subject_share) == pytest.approx(correlation, abs=0.1)
