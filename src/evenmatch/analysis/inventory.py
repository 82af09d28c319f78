"""What a pass over 1:1 trials shows beside the rates: the ledger, who took part and how, and signs of misreading."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from evenmatch.analysis.outcomes import Outcomes
from evenmatch.analysis.sanity import direction_notes, stray_code_notes, unmated_notes
from evenmatch.analysis.study import Measured, Study, ledger_rows
from evenmatch.result.base import Row
from evenmatch.result.study import NoteRow
from evenmatch.tally.passes import Counted
from evenmatch.tally.people import MATED_FAILED, MATED_SCORED
from evenmatch.tally.record import Presence
from evenmatch.tally.rules import GroupRule


def record_rows(study: Study, measured: Measured, source: str, counted: Counted, outcomes: Outcomes) -> Iterator[Row]:
    name, record, system = measured.system, counted.record, study.plan.systems[measured.system]
    if system.has_scores:
        yield from direction_notes(study, name, source, record.sanity, counted.pilot)
        yield from stray_code_notes(name, record.sanity.ends, measured.sign) if system.comparisons else ()
    yield from (NoteRow(system=name, text=text, code="repeated_trials") for text in record.spot_check.repeat_warnings())
    yield from (NoteRow(system=name, text=text) for text in record.spot_check.instance_warnings())
    if not isinstance(counted.rule, GroupRule):
        for text in record.decisions.warnings(study.population):
            yield NoteRow(system=name, text=text, code="hidden_thresholds")
    _, failed_mated, *attacks = outcomes.columns.sum(axis=0).tolist()
    failed = 0 if outcomes.count_failures else failed_mated + counted.attempts.failed_non_mated
    aside = dict(sorted((record.set_aside + Counter(presentation_attack=sum(attacks))).items()))
    reasons = {"used": record.rows - failed - sum(attacks), "failed_comparison": failed, **aside}
    yield from ledger_rows(name, {"comparisons" if system.comparisons else "pairs": reasons})


def record_roles(study: Study, measured: Measured, outcomes: Outcomes, ordered: bool) -> None:
    subjects, role, _, _ = outcomes.attempts.pairs.by_partner(None)
    mated = outcomes.columns[:, MATED_SCORED] + outcomes.columns[:, MATED_FAILED] > 0
    probes, references = (mated | (np.bincount(subjects, role == side, len(mated)) > 0) for side in (0, 1))
    either = probes | references
    measured.roles |= {"probe": probes if ordered else either, "reference": references if ordered else either}
    measured.rows += unmated_notes(study, measured.system, mated, probes, references)


def record_conditions(measured: Measured, presence: Mapping[str, Presence]) -> None:
    for condition, found in presence.items():
        if found.overflowed:
            text = f"The condition {condition} has over a million values, so its balance was not checked."
            measured.rows.append(NoteRow(system=measured.system, text=text))
            continue
        people, level, labels = found.rows()
        values = pl.Series(labels, dtype=pl.String).gather(level)
        measured.facts.append(pl.DataFrame({"subject": people, "fact": condition, "value": values}).drop_nulls())
