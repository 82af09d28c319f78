"""Simulating a laboratory's log of attempts, with impostors and attacks in files of their own.

`laboratory.py` has the model. This file sets it up from the options of `simulate`, and writes the plan that reads its
files. `system` is a system's position in the study, from 0, and `name` is what the plan calls it.
"""

import numpy as np

from evenmatch.synthetic.comparisons import DEFAULT_ROWS_PER_SUBJECT, planted_matcher, probit_gap
from evenmatch.synthetic.files import SimulatedSystem
from evenmatch.synthetic.laboratory import ATTEMPT_CODES, ENROLMENT_CODES, MAX_ATTEMPTS, Laboratory
from evenmatch.synthetic.laboratory_truth import laboratory_truth
from evenmatch.synthetic.people import SyntheticPeople
from evenmatch.synthetic.settings import SimulationSettings

PHONE_PLAN_SECTION = '[conditions.phone]\ncolumn = "Phone"\n'


def simulate_attempts(settings: SimulationSettings, people: SyntheticPeople, system: int, name: str) -> SimulatedSystem:
    """Simulate a laboratory's test of one system."""
    rate = settings.fnmr_of(system)
    rows = settings.row_count(DEFAULT_ROWS_PER_SUBJECT)
    # Most genuine transactions take one row, and an impostor's takes a row for every attempt that is allowed.
    visits = round(rows * settings.mated_share / len(people))
    impostor_transactions = round(rows * (1 - settings.mated_share) / MAX_ATTEMPTS)
    laboratory = Laboratory(
        planted_matcher(settings, people, system),
        not_enrolled=rate,
        not_acquired=rate,
        not_live=rate / 2,
        old_phone_effect=-probit_gap(rate, settings.ratio_of(system)),
        visits=np.full(len(people), max(1, visits)),
        impostor_transactions=max(len(people), impostor_transactions),
    )
    log, impostors, attacks = (f"{table}-{name}.{settings.format}" for table in ("attempts", "impostors", "attacks"))
    return SimulatedSystem(
        files={log: laboratory.log(), impostors: laboratory.impostors(), attacks: laboratory.attacks()},
        plan=laboratory_plan(name, laboratory.threshold, log, impostors, attacks),
        truth=list(laboratory_truth(laboratory)),
    )


def laboratory_plan(name: str, threshold: float, log: str, impostors: str, attacks: str) -> str:
    """Return one system's sections of the plan as TOML, given the names of its three files."""
    meanings = [f'{code} = "{meaning}"\n' for meaning, code in ENROLMENT_CODES.items()]
    meanings += [f'{code} = "{outcome.word}"\n' for outcome, code in ATTEMPT_CODES.items()]
    shared_keys = 'transaction = "Transaction"\nattempt = "Attempt"\nscore = "Score"\n'
    sections = [
        f'[systems.{name}.transactions]\npath = "{log}"\nsubject = "Participant"\nstage = "Step"\n'
        f'outcome = "Result"\n{shared_keys}max_attempts = {MAX_ATTEMPTS}\n',
        f"[systems.{name}.transactions.values]\n{''.join(meanings)}",
        f'[systems.{name}.impostors]\npath = "{impostors}"\n'
        f'probe_subject = "Selfie"\nreference_subject = "Document"\n{shared_keys}',
        f'[systems.{name}.attacks]\npath = "{attacks}"\n'
        'reference_subject = "Document"\nattack_type = "Species"\nscore = "Score"\n',
        f"[systems.{name}.threshold]\nvalue = {threshold!r}\n",
    ]
    return "\n".join(sections)
