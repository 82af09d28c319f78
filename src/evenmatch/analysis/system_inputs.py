"""Opening a system's inputs: its 1:1 trials or its 1:N searches, and its log of transactions.

A system's trials are one source, however many inputs they lie in: its *trial tables* (`comparisons`, `impostors` and
`attacks`), its embeddings and its log.

Opening reads the small tables, such as a gallery, a log or the list of samples. It does not read the trials or the
candidate lists, which may be huge: it only prepares the sources that passes will read.

The readers of embeddings, searches and logs are imported only where a plan has them, which keeps start-up short.

A *pass* is one reading of the trials or candidate lists. A *template* is the embedding vector of one sample. A *ledger*
counts the input rows that were used, and those set aside for each reason. A *condition* is a circumstance of capture,
such as the site. *Facts* are rows that say which samples each person gave and which conditions they met.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from evenmatch.analysis.events import event_metric
from evenmatch.analysis.metric import Events
from evenmatch.analysis.study import Measurements, Study, ledger_rows
from evenmatch.read.searches.model import Searches
from evenmatch.read.trials.attempts import Attempts
from evenmatch.read.trials.comparisons import TrialTableReader, read_trial_tables
from evenmatch.read.trials.joined import join_sources, joined_conditions
from evenmatch.read.trials.model import Source, Trials, level_order
from evenmatch.result.study import NoteRow
from evenmatch.tally.sources import TrialSources

if TYPE_CHECKING:
    from evenmatch.read.embeddings.sources import Templates
    from evenmatch.read.transactions.log import Log


@dataclass(frozen=True)
class SystemInputs:
    """One system's inputs, opened. A system has trials or searches but not both, and may have a log."""

    trials: TrialSources | None
    """All the 1:1 trials, those of the log too."""
    searches: Searches | None
    log: "Log | None"
    measurements: Measurements
    """What is known before any pass: the conditions, the ledgers of the small tables, and any rate of failed
    templates."""
    table_trials: TrialSources | None = None
    """The trials of the trial tables and the embeddings, without those of the log."""
    attempt_tables: Sequence[Source[Attempts]] = ()
    """The attempts in each table of comparisons or impostors that has a column of transactions."""


def open_inputs(study: Study, name: str) -> SystemInputs:
    """Open every input of the system with this name."""
    plan = study.plan
    system = plan.systems[name]
    vectors = searches = log = None
    measurements = Measurements(name)
    if system.searches:
        searches, measurements = _open_searches(study, name)
    elif system.embeddings:
        vectors, measurements = _open_vectors(study, name)
    tables = _open_tables(study, name)
    sources: list[tuple[str | None, Source[Trials]]] = [(table.name, table.trials()) for table in tables]
    trials = table_trials = _as_one_source(study, vectors, sources)

    log_conditions = {}
    if system.transactions:
        from evenmatch.read.transactions.log import read_log

        edges: dict[str, Mapping[str, Sequence[float]]] = {}
        for table in tables:
            edges |= table.conditions.edges
        log = read_log(plan, name, study.inputs, study.population, edges)
        log_conditions = level_order(log.row_conditions)
        if log.trials is not None and not system.searches:
            logged, notes = _trials_only_in_log(study, name, log, tables)
            trials = _as_one_source(study, vectors, [*sources, (None, logged)])
            measurements = measurements.merged_with(Measurements(name, rows=notes))

    other_conditions = measurements.conditions if trials is None else trials.trials.conditions
    measurements = replace(measurements, conditions=joined_conditions([other_conditions, log_conditions]))
    attempt_tables = [table.attempts() for table in tables if table.transaction_column and not table.sided.only_attacks]
    return SystemInputs(trials, searches, log, measurements, table_trials, attempt_tables)


def _open_tables(study: Study, name: str) -> list[TrialTableReader]:
    """Open a system's trial tables. If its log has scores, those rows help to set their periods and bins."""
    plan, system = study.plan, study.plan.systems[name]
    log_rows = []
    if system.trial_tables and system.logs_scores:
        from evenmatch.read.trials.logged import scored_rows_of_log

        log_rows.append(scored_rows_of_log(plan, name, study.inputs, study.population))
    return read_trial_tables(plan, name, study.inputs, study.population, log_rows)


def _trials_only_in_log(
    study: Study, name: str, log: "Log", tables: Sequence[TrialTableReader]
) -> tuple[Source[Trials], list[NoteRow]]:
    """Return the trials of a log that none of the system's tables has, and a note on those that one has."""
    from evenmatch.read.trials.logged import also_in_tables, source_of_log

    spec, trials = study.plan.systems[name].transactions, log.trials
    assert spec is not None and trials is not None and log.attempts is not None
    is_repeat = also_in_tables(log.attempts, log.trial_rows, trials, log.has_transaction_ids, tables)
    notes = []
    if is_repeat.any():
        text = (
            f"{np.count_nonzero(is_repeat):,} of the log's {len(trials):,} comparisons were taken for rows of the "
            "system's other tables. Each counts once, with the score that the table gives."
        )
        notes.append(NoteRow(system=name, level="note", text=text))
        trials = trials.where(~is_repeat)
    return source_of_log(trials, spec.path if isinstance(spec.path, str) else ", ".join(spec.path)), notes


def _as_one_source(
    study: Study, vectors: TrialSources | None, others: Sequence[tuple[str | None, Source[Trials]]]
) -> TrialSources | None:
    """Return the trials of any embeddings and of some other sources as one, or None if there are none of either.

    Each of `others` comes with its name in the ledger, which is None for a log, since that has a ledger of its own.
    """
    if not others:
        return vectors
    if vectors is None:
        is_plain_table = [table for table, _ in others] == ["comparisons"]
        return TrialSources(others[0][1] if is_plain_table else join_sources(others, study.plan.monitor))

    def with_others(pairs: Source[Any]) -> Source[Any]:
        return join_sources([("pairs", pairs), *others], study.plan.monitor)

    unscored = None if vectors.unscored is None else with_others(vectors.unscored)
    return TrialSources(with_others(vectors.trials), vectors.mated, unscored)


def _open_vectors(study: Study, name: str) -> tuple[TrialSources, Measurements]:
    """Open the embeddings that a system's 1:1 trials are computed from."""
    from evenmatch.read.embeddings.sources import read_embeddings

    vectors = read_embeddings(study.plan, name, study.inputs, study.population)
    # Besides all the trials, embeddings offer two cheaper sources: the mated trials alone, and trials without scores.
    return TrialSources(vectors.trials, vectors.mated, vectors.unscored), _measure_templates(study, name, vectors)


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
