"""Opening a system's inputs: its 1:1 trials or its 1:N searches, and its log of transactions.

Opening reads the small tables, such as a gallery, a log or the list of samples. It does not read the trials or the
candidate lists, which may be huge: it only prepares the sources that passes will read.

The readers of embeddings, searches and logs are imported only where a plan has them, which keeps start-up short.

A *pass* is one reading of the trials or candidate lists. A *template* is the embedding vector of one sample. A *ledger*
counts the input rows that were used, and those set aside for each reason. A *condition* is a circumstance of capture,
such as the site. *Facts* are rows that say which samples each person gave and which conditions they met.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from evenmatch.analysis.events import event_metric
from evenmatch.analysis.metric import Events
from evenmatch.analysis.study import Measurements, Study, ledger_rows
from evenmatch.read.searches.model import Searches
from evenmatch.read.trials.comparisons import read_comparisons
from evenmatch.read.trials.model import level_order
from evenmatch.tally.sources import TrialSources

if TYPE_CHECKING:
    from evenmatch.read.embeddings.sources import Templates
    from evenmatch.read.transactions.log import Log


@dataclass(frozen=True)
class SystemInputs:
    """One system's inputs, opened. A system has trials or searches but not both, and may have a log."""

    trials: TrialSources | None
    searches: Searches | None
    log: "Log | None"
    measurements: Measurements
    """What is known before any pass: the conditions, the ledgers of the small tables, and any rate of failed
    templates."""


def open_inputs(study: Study, name: str) -> SystemInputs:
    """Open every input of the system with this name."""
    system = study.plan.systems[name]
    trials = searches = log = None
    measurements = Measurements(name)
    if system.verifies:  # It makes 1:1 comparisons.
        trials, measurements = _open_trials(study, name)
    elif system.searches:
        searches, measurements = _open_searches(study, name)
    if system.transactions:
        from evenmatch.read.transactions.log import read_log

        log = read_log(study.plan, name, study.inputs, study.population)
        measurements = measurements.merged_with(Measurements(name, conditions=level_order(log.row_conditions)))
    return SystemInputs(trials, searches, log, measurements)


def _open_trials(study: Study, name: str) -> tuple[TrialSources, Measurements]:
    """Open a table of 1:1 comparisons, or the embeddings that they are computed from."""
    if study.plan.systems[name].comparisons:
        trials = read_comparisons(study.plan, name, study.inputs, study.population)
        return TrialSources(trials), Measurements(name, conditions=trials.conditions)

    from evenmatch.read.embeddings.sources import read_embeddings

    vectors = read_embeddings(study.plan, name, study.inputs, study.population)
    measurements = replace(_measure_templates(study, name, vectors), conditions=vectors.trials.conditions)
    # Besides all the trials, embeddings offer two cheaper sources: the mated trials alone, and trials without scores.
    return TrialSources(vectors.trials, vectors.mated, vectors.unscored), measurements


def _open_searches(study: Study, name: str) -> tuple[Searches, Measurements]:
    """Open a gallery and its searches, with their candidate lists or the embeddings that those are computed from."""
    if study.plan.systems[name].identification:
        from evenmatch.read.searches.sources import read_searches

        searches = read_searches(study.plan, name, study.inputs, study.population)
        facts = [] if searches.facts is None else [searches.facts]
        measurements = Measurements(name, facts=facts, rows=list(ledger_rows(name, searches.ledger)))
    else:
        from evenmatch.read.embeddings.sources import read_vector_searches

        searches, templates = read_vector_searches(study.plan, name, study.inputs, study.population)
        measurements = _measure_templates(study, name, templates)
    return searches, replace(measurements, conditions=level_order(searches.conditions))


def _measure_templates(study: Study, name: str, templates: "Templates") -> Measurements:
    """Return the ledger and the facts of a system's embeddings, and the metric `template_failure`.

    That metric is the share of samples that gave no vector. It is included only if some sample failed or the plan asks
    for it.
    """
    metrics = []
    if templates.failed.any() or study.asks_for_metric("template_failure"):
        every_sample = np.ones_like(templates.failed)
        events = Events(
            templates.subjects, is_trial=every_sample, is_error=templates.failed, conditions=templates.conditions
        )
        metrics.append(event_metric(name, "template_failure", study.population, events))
    return Measurements(name, metrics=metrics, facts=[templates.facts], rows=list(ledger_rows(name, templates.ledger)))
