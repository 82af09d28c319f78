"""1:1 systems: from trials to FMR, FNMR and what goes with them (6.2.2, 6.3)."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from evenmatch.analysis import treatment
from evenmatch.analysis.cross_group import cross_group_rows
from evenmatch.analysis.events import HeldRates
from evenmatch.analysis.false_matches import Side
from evenmatch.analysis.histograms import BinnedScores
from evenmatch.analysis.metric import Metric, Neighbour, in_order, neighbouring
from evenmatch.analysis.needs import AtThresholds, ByLevel, FinerBins, Nearby, Need
from evenmatch.analysis.outcomes import Outcomes
from evenmatch.analysis.sanity import direction_notes, stray_code_notes, unmated_notes
from evenmatch.analysis.study import Measured, Study, ledger_rows
from evenmatch.analysis.thresholds import baseline_need, check_threshold, threshold_rows, wanted_rule
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.read.trials.comparisons import read_comparisons
from evenmatch.read.trials.model import PERIOD, Block, Source, Trials, bands_of
from evenmatch.read.trials.repeats import repeat_warnings
from evenmatch.result.study import NoteRow
from evenmatch.tally.grid import GridErrors
from evenmatch.tally.passes import Asked, Counted, Passes, Scope
from evenmatch.tally.people import MATED_FAILED, MATED_SCORED, Attempts, Errors, Strata
from evenmatch.tally.pool import Pool
from evenmatch.tally.profiles import pack
from evenmatch.tally.record import Presence
from evenmatch.tally.request import Layout
from evenmatch.tally.rules import LABEL, MISLABELLED, GroupRule, Rule, Target

_MOST_HELD_SYSTEMS = 4
_Answer = Callable[[], None]
"""Puts counts where their need says, once they have been counted."""


class Verification:
    """Turns the needs of a 1:1 system into requests for counts, and those counts into metrics."""

    def __init__(self, study: Study, measured: Measured, held: HeldRates) -> None:
        self._study, self._measured = study, measured
        plan, population, system = study.plan, study.population, study.plan.systems[measured.system]
        spec = system.comparisons or system.embeddings
        assert spec is not None
        self._system, self._spec, self._count_failures = system, spec, spec.failures == "non_match"
        measured.sign = -1.0 if spec.direction == "distance" and system.has_scores else 1.0
        self._source, mated, unscored = _open(study, measured, held)
        measured.conditions |= self._source.conditions
        self._wanted, groups = wanted_rule(study, measured)
        self._packs = pack(population.groupings.values(), len(population))
        layout = Layout(self._packs, self._count_failures, self._source.rows or 0, study.limits)
        self._pool = Pool(self._count_failures, groups, self._source.baseline if plan.monitor else None)
        self._passes = Passes(study.runner, self._source, layout, self._pool, mated, unscored)
        self._metrics: dict[str, Metric] = {}

    def measure(self, needs: Sequence[Need]) -> None:
        study, measured, passes, wanted = self._study, self._measured, self._passes, self._wanted
        plan, scored = study.plan, self._system.has_scores
        rule = None if isinstance(wanted, Target) else wanted
        strata = self._strata([*needs, *self._own_needs()])
        by_level = {names: passes.attempts(each) for names, (each, _) in strata.items()}
        presence = {name: passes.ask(partial(Presence, passes.layout, name)) for name in self._present()}
        if isinstance(wanted, GroupRule):
            labelled = passes.ask(partial(Presence, passes.layout, LABEL, wanted.side == "reference"))

        def ask_errors(rule: Rule) -> list[Asked[Errors]]:
            return [passes.errors(rule), *(passes.errors(rule, each) for each, _ in strata.values())]

        errors = None if rule is None else ask_errors(rule)
        sweep, scores, nearby = (
            scored and part not in plan.analysis.skip for part in ("sweep", "scores", "robustness")
        )
        far = scored and plan.advice is not None
        self._counted = counted = passes.first(
            Scope(wanted, sweep, scores or far, nearby, far), keep_held=len(plan.systems) <= _MOST_HELD_SYSTEMS
        )
        check_threshold(self._source.name, counted, self._pool)
        errors = errors or ask_errors(counted.rule)
        passes.run()

        self._outcomes = self._outcomes_of(counted.attempts, errors[0].part.counts, Side(counted.attempts.pairs))
        self._metrics = self._reported(self._outcomes.metrics())
        measured.metrics += self._metrics.values()
        for (names, (_, own)), wrong in zip(strata.items(), errors[1:], strict=True):
            self._answer_levels(own, by_level[names], wrong)
        if sweep and counted.steps is not None:
            operating = counted.rule.thresholds if isinstance(counted.rule, GroupRule) else [counted.rule]
            measured.sweep = AtThresholds(tuple(np.union1d(counted.grid, operating).tolist()))
            self._add_curves(measured.sweep, counted.steps)
        self._describe(counted, {name: asked.part for name, asked in presence.items()})
        if isinstance(wanted, GroupRule):
            measured.rows += treatment.verification_rows(study, measured, labelled.part.rows(), self._spec.direction)
        elif scored:
            measured.rows += threshold_rows(study, measured, counted, self._metrics["fmr"], self._pool)
        self.meet([need for need in needs if not isinstance(need, ByLevel)])

    def meet(self, needs: Sequence[Need]) -> None:
        passes, rule = self._passes, self._counted.rule
        answers = [answer for need in needs for answer in self._ask(need)]
        fresh = [need for need in needs if need not in self._metrics["fmr"].levels]
        for strata, own in self._strata(fresh).values():
            answers.append(partial(self._answer_levels, own, passes.attempts(strata), passes.errors(rule, strata)))
        passes.run()
        for answer in answers:
            answer()

    def _ask(self, need: Need) -> Iterator[_Answer]:
        passes, counted, measured = self._passes, self._counted, self._measured
        if not self._system.has_scores:
            return
        if isinstance(need, AtThresholds) and need.thresholds and need not in self._metrics["fmr"].curves:
            steps = passes.steps(np.array(need.thresholds))
            yield lambda: self._add_curves(need, steps.part)
        elif isinstance(need, FinerBins) and measured.histograms is not None:
            scales = measured.histograms.scales
            finer = passes.histograms(
                replace(
                    scales, mated=scales.mated.refined(need.mated), non_mated=scales.non_mated.refined(need.non_mated)
                )
            )
            yield lambda: setattr(measured, "histograms", finer.part)
        elif isinstance(need, Nearby):
            rule = counted.rule
            for name, moved in neighbouring(
                rule.thresholds if isinstance(rule, GroupRule) else rule, counted.grid
            ).items():
                other = replace(rule, thresholds=np.asarray(moved)) if isinstance(rule, GroupRule) else float(moved)
                yield partial(self._answer_neighbour, name, other, passes.errors(other))

    def _answer_neighbour(self, name: Neighbour, rule: Rule, errors: Asked[Errors]) -> None:
        there = replace(self._outcomes, errors=errors.part.counts).metrics()
        threshold = math.nan if isinstance(rule, GroupRule) else self._measured.sign * rule + 0.0
        for metric in self._metrics.values():
            if metric_entry(metric.name).by_threshold:
                metric.neighbours[name] = threshold, there[metric.name]

    def _answer_levels(self, needs: Sequence[ByLevel], asked: Asked[Attempts], wrong: Asked[Errors]) -> None:
        attempts, measured = asked.part, self._measured
        if attempts.overflowed:
            measured.note_too_many_levels(attempts.levels.conditions, self._study.limits.levels)
            return
        outcomes = self._outcomes_of(attempts, wrong.part.counts.numbered_like(attempts), Side(attempts.pairs))
        levels, orders = list(attempts.levels.numbers), list(map(measured.conditions.get, attempts.levels.conditions))
        for need in needs:
            pairs = enumerate(outcomes.false_matches.splits(need.grouping, len(levels)))
            found = {"fmr": {number: split for number, split in pairs if len(split.pool.subjects)}}
            found |= outcomes.singles_by_level() if need.grouping is None else {}
            for name in found.keys() & self._metrics.keys():
                self._metrics[name].levels[need] = in_order(found[name], levels, orders)

    def _add_curves(self, need: AtThresholds, steps: GridErrors) -> None:
        rule, tail = self._counted.rule, self._passes.tail
        assert tail is not None
        self._outcomes.add_curves(self._metrics, need, steps, tail, None if isinstance(rule, GroupRule) else rule)

    def _strata(self, needs: Sequence[Need]) -> dict[tuple[str, ...], tuple[Strata, list[ByLevel]]]:
        """The needs that one tally can serve, by their conditions."""
        known, shared = {*self._source.conditions, LABEL, MISLABELLED}, defaultdict(list)
        for need in dict.fromkeys(needs):
            if isinstance(need, ByLevel) and known.issuperset(need.conditions):
                shared[need.conditions].append(need)
        people = len(self._study.population)
        return {
            names: ((names, pack([need.grouping for need in own if need.grouping], people)), own)
            for names, own in shared.items()
        }

    def _own_needs(self) -> list[ByLevel]:
        if isinstance(self._wanted, GroupRule):
            return [ByLevel(None, (LABEL,)), ByLevel(None, (MISLABELLED,))]
        if isinstance(self._wanted, Target) and self._pool.periods is not None:
            return [baseline_need(self._study, self._measured.system)]
        return []

    def _present(self) -> list[str]:
        """The conditions whose balance is checked. Those of embeddings come with their sample table."""
        names = self._source.conditions if self._system.comparisons and not self._study.population.anonymous else ()
        return [name for name in names if name not in (PERIOD, *map(bands_of, names), *self._source.of_people)]

    def _outcomes_of(self, attempts: Attempts, errors: Attempts, trials: Side) -> Outcomes:
        return Outcomes(self._measured.system, self._study.population, self._count_failures, attempts, errors, trials)

    def _reported(self, metrics: dict[str, Metric]) -> dict[str, Metric]:
        """The rates of failure keep refusing hard samples from looking good, so any failure brings them."""
        failed = metrics["comparison_failure"].overall.errors.any() or self._counted.attempts.failed_non_mated
        return {
            name: metric
            for name, metric in metrics.items()
            if not metric_entry(name).occasional
            or (len(metric.overall.subjects) if name == "iapar" else failed or self._study.names(name))
        }

    def _describe(self, counted: Counted, presence: dict[str, Presence]) -> None:
        """What the pass showed beside the rates."""
        study, measured, outcomes, record = self._study, self._measured, self._outcomes, counted.record
        name, pairs = measured.system, outcomes.false_matches
        if self._system.has_scores:
            measured.rows += direction_notes(study, name, self._source.name, record.sanity, counted.pilot)
            measured.rows += (
                stray_code_notes(name, record.sanity.ends, measured.sign) if self._system.comparisons else ()
            )
        ordered = self._system.embeddings is None or self._system.embeddings.trials not in ("all_pairs", "same_group")
        for variable in study.plan.variable_names:
            measured.rows += cross_group_rows(study.plan, name, pairs, study.population.groupings[variable], ordered)
        measured.rows += ledger_rows(name, {"comparisons" if self._system.comparisons else "pairs": self._ledger()})
        measured.pairs, measured.false_matches = pairs.trials.pairs, pairs.errors.pairs
        if counted.histograms is not None:
            measured.histograms, measured.scored = counted.histograms, outcomes.scored()
            measured.scores = BinnedScores(
                counted.histograms,
                measured.scored,
                (self._metrics["fnmr"], self._metrics["fmr"]) if self._count_failures else None,
            )

        subjects, role, _, _ = counted.attempts.pairs.by_partner(None)
        mated = outcomes.columns[:, MATED_SCORED] + outcomes.columns[:, MATED_FAILED] > 0
        probes, references = (mated | (np.bincount(subjects, role == side, len(mated)) > 0) for side in (0, 1))
        either = probes | references
        measured.roles |= {"probe": probes if ordered else either, "reference": references if ordered else either}
        measured.rows += unmated_notes(study, name, mated, probes, references)
        measured.rows += (
            NoteRow(system=name, text=text, code="repeated_trials") for text in repeat_warnings(record.spot_checks)
        )
        if not isinstance(counted.rule, GroupRule):
            hidden = record.decisions.warnings(study.population)
            measured.rows += (NoteRow(system=name, text=text, code="hidden_thresholds") for text in hidden)
        measured.facts += record.facts
        for condition, found in presence.items():
            if found.overflowed:
                text = f"The condition {condition} has over a million values, so its balance was not checked."
                measured.rows.append(NoteRow(system=name, text=text))
                continue
            people, level, labels = found.rows()
            values = pl.Series(labels, dtype=pl.String).gather(level)
            measured.facts.append(pl.DataFrame({"subject": people, "fact": condition, "value": values}).drop_nulls())

    def _ledger(self) -> dict[str, int]:
        record, (_, failed_mated, *attacks) = self._counted.record, self._outcomes.columns.sum(axis=0).tolist()
        failed = 0 if self._count_failures else failed_mated + self._counted.attempts.failed_non_mated
        aside = record.set_aside + Counter(presentation_attack=sum(attacks))
        return {"used": record.rows - failed - sum(attacks), "failed_comparison": failed, **dict(sorted(aside.items()))}


def _open(
    study: Study, measured: Measured, held: HeldRates
) -> tuple[Source[Trials | Block], Source[Trials] | None, Source[Trials | Block] | None]:
    """All the trials and, where they are computed, the mated ones and the same trials without scores."""
    name = measured.system
    if study.plan.systems[name].comparisons:
        return read_comparisons(study.plan, name, study.inputs, study.population), None, None
    from evenmatch.read.embeddings.sources import read_embeddings

    vectors = read_embeddings(study.plan, name, study.inputs, study.population)
    measured.facts.append(vectors.facts)
    measured.rows += ledger_rows(name, vectors.ledger)
    held.add_templates(vectors)
    return vectors.trials, vectors.mated, vectors.unscored
