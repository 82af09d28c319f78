"""1:1 systems: from trials to FMR, FNMR and what goes with them (6.2.2, 6.3)."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from evenmatch.analysis import treatment
from evenmatch.analysis.answers import Answers, shared_strata
from evenmatch.analysis.cross_group import cross_group_rows
from evenmatch.analysis.false_matches import Side
from evenmatch.analysis.histograms import BinnedScores
from evenmatch.analysis.inventory import record_conditions, record_roles, record_rows
from evenmatch.analysis.metric import Metric
from evenmatch.analysis.needs import AtThresholds, ByLevel, Need
from evenmatch.analysis.outcomes import Outcomes
from evenmatch.analysis.study import Measured, Study
from evenmatch.analysis.thresholds import baseline_need, check_threshold, threshold_rows, wanted_rule
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.read.trials.model import PERIOD, bands_of
from evenmatch.tally.passes import Asked, Counted, Passes, Scope
from evenmatch.tally.people import Attempts, Errors
from evenmatch.tally.pool import Pool
from evenmatch.tally.profiles import pack
from evenmatch.tally.record import Presence
from evenmatch.tally.request import Layout
from evenmatch.tally.rules import LABEL, MISLABELLED, GroupRule, Rule, Target
from evenmatch.tally.sources import Sources

_MOST_HELD_SYSTEMS = 4
"""With more, small inputs are let go after their first pass, and read again if need be."""


class Verification:
    def __init__(self, study: Study, measured: Measured, sources: Sources) -> None:
        self._study, self._measured, self._system = study, measured, study.plan.systems[measured.system]
        spec, population = self._system.comparisons or self._system.embeddings, study.population
        assert spec is not None
        measured.sign = -1.0 if spec.direction == "distance" and self._system.has_scores else 1.0
        self._source = sources.trials
        self._wanted, groups = wanted_rule(study, measured)
        self._pool = Pool(spec.failures == "non_match", groups, self._source.baseline)
        packs = pack(population.groupings.values(), len(population))
        layout = Layout(packs, self._pool.count_failures, self._source.rows or 0, study.limits)
        self._passes = Passes(study.runner, sources, layout, self._pool)

    def measure(self, needs: Sequence[Need]) -> None:
        study, measured, passes, wanted = self._study, self._measured, self._passes, self._wanted
        known = (*self._source.conditions, LABEL, MISLABELLED)
        strata = shared_strata([*needs, *self._own_needs()], known, len(study.population))
        by_level = [passes.attempts(each) for each, _ in strata]
        presence = {name: passes.ask(partial(Presence, passes.layout, name)) for name in self._balanced()}
        if isinstance(wanted, GroupRule):
            labelled = passes.ask(partial(Presence, passes.layout, LABEL, wanted.side == "reference"))

        def ask_errors(rule: Rule) -> list[Asked[Errors]]:
            return [passes.errors(rule), *(passes.errors(rule, each) for each, _ in strata)]

        errors = [] if isinstance(wanted, Target) else ask_errors(wanted)
        counted = passes.first(self._scope(), keep_held=len(study.plan.systems) <= _MOST_HELD_SYSTEMS)
        check_threshold(self._source.name, counted, self._pool)
        overall, *errors = errors or ask_errors(counted.rule)
        passes.run()

        self._answers = answers = self._describe(counted, overall.part.counts)
        for (_, own), attempts, wrong in zip(strata, by_level, errors, strict=True):
            answers.by_level(own, attempts, wrong)
        if counted.steps is not None:
            operating = counted.rule.thresholds if isinstance(counted.rule, GroupRule) else [counted.rule]
            measured.sweep = AtThresholds(tuple(np.union1d(counted.grid, operating).tolist()))
            answers.at_thresholds(measured.sweep, counted.steps)
        record_conditions(measured, {name: asked.part for name, asked in presence.items()})
        if isinstance(wanted, GroupRule):
            measured.rows += treatment.verification_rows(study, measured, labelled.part.rows())
        elif self._system.has_scores:
            measured.rows += threshold_rows(study, measured, counted, answers.metrics["fmr"], self._pool)
        self.meet([need for need in needs if not isinstance(need, ByLevel)])

    def meet(self, needs: Sequence[Need]) -> None:
        self._answers.meet(needs, self._source.conditions)

    def _scope(self) -> Scope:
        plan, scored = self._study.plan, self._system.has_scores
        sweep, scores, nearby = (
            scored and part not in plan.analysis.skip for part in ("sweep", "scores", "robustness")
        )
        advice = scored and plan.advice is not None
        return Scope(self._wanted, sweep, histograms=scores or advice, nearby=nearby, far=advice)

    def _own_needs(self) -> list[ByLevel]:
        if isinstance(self._wanted, GroupRule):
            return [ByLevel(None, (LABEL,)), ByLevel(None, (MISLABELLED,))]
        if isinstance(self._wanted, Target) and self._pool.periods is not None:
            return [baseline_need(self._study, self._measured.system)]
        return []

    def _balanced(self) -> list[str]:
        """The conditions whose balance is checked. Those of embeddings come with their sample table."""
        names = self._source.conditions if self._system.comparisons and not self._study.population.anonymous else ()
        return [name for name in names if name not in (PERIOD, *map(bands_of, names), *self._source.of_people)]

    def _describe(self, counted: Counted, errors: Attempts) -> Answers:
        study, measured, attempts, vectors = self._study, self._measured, counted.attempts, self._system.embeddings
        name, count_failures = measured.system, self._pool.count_failures
        outcomes = Outcomes(name, study.population, count_failures, attempts, errors, Side(attempts.pairs))
        metrics, pairs = _reported(study, outcomes), outcomes.false_matches
        measured.metrics += metrics.values()
        measured.rows += record_rows(study, measured, self._source.name, counted, outcomes)
        ordered = vectors is None or vectors.trials not in ("all_pairs", "same_group")
        for variable in study.plan.variable_names:
            measured.rows += cross_group_rows(study.plan, name, pairs, study.population.groupings[variable], ordered)
        record_roles(study, measured, outcomes, ordered)
        measured.facts += counted.record.facts
        measured.pairs, measured.false_matches = pairs.trials.pairs, pairs.errors.pairs
        if counted.histograms is not None:
            measured.histograms, measured.scored = counted.histograms, outcomes.scored()
            with_failures = (metrics["fnmr"], metrics["fmr"]) if count_failures else None
            measured.scores = BinnedScores(counted.histograms, measured.scored, with_failures)
        return Answers(study, measured, self._passes, counted, outcomes, metrics)


def _reported(study: Study, outcomes: Outcomes) -> dict[str, Metric]:
    """The rates of failure keep refusing hard samples from looking good, so any failure brings them."""
    metrics = outcomes.metrics()
    failed = metrics["comparison_failure"].overall.errors.any() or outcomes.attempts.failed_non_mated

    def occurs(name: str) -> bool:
        if metric_entry(name).trials == "attack":
            return len(metrics[name].overall.subjects) > 0
        return bool(failed) or study.names(name)

    return {name: metric for name, metric in metrics.items() if not metric_entry(name).occasional or occurs(name)}
