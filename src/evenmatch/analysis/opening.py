"""Opening a 1:1 system's trials. That needs no kernel, so it can go on while the kernel is loaded."""

from evenmatch.analysis.events import HeldRates
from evenmatch.analysis.study import Measured, Study, ledger_rows
from evenmatch.read.trials.comparisons import read_comparisons
from evenmatch.tally.sources import Sources


def open_trials(study: Study, measured: Measured, held: HeldRates) -> Sources:
    name = measured.system
    if study.plan.systems[name].comparisons:
        trials = read_comparisons(study.plan, name, study.inputs, study.population)
        measured.conditions |= trials.conditions
        return Sources(trials)
    from evenmatch.read.embeddings.sources import read_embeddings

    vectors = read_embeddings(study.plan, name, study.inputs, study.population)
    measured.conditions |= vectors.trials.conditions
    measured.facts.append(vectors.facts)
    measured.rows += ledger_rows(name, vectors.ledger)
    held.add_templates(vectors)
    return Sources(vectors.trials, vectors.mated, vectors.unscored)
