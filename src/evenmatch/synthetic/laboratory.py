"""A synthetic laboratory that tests an identity service with genuine people, impostors and presentation attacks.

Everyone tries once to enrol, and those who succeed come back for some *transactions*. A transaction has up to three
*attempts*, and stops at the first match or when the person gives up. An attempt must pass three *stages*: a sample is
acquired, it is judged live, and it matches.

Each stage, and enrolment too, has a *margin*, and is failed if that is negative. With s the person's share of the
variance, and u and e standard normal numbers:

    margin = -probit(the stage's rate) + ease(demographics, phone) + sqrt(s) u(person) + sqrt(1 - s) e

The person's u is the same at every stage, so someone who is hard to enrol is also hard to acquire and to match. A
genuine score is the threshold plus the margin of the comparison. `laboratory_truth.py` works out the exact rates.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import ndtri

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.catalogue.outcomes import Outcome
from evenmatch.synthetic.files import BATCH_ROWS, batches
from evenmatch.synthetic.matcher import Matcher, PartnerDraw
from evenmatch.synthetic.people import SyntheticGroups, SyntheticPeople, random_stream, system_normals

MAX_ATTEMPTS = 3
GIVE_UP_CHANCE = 0.1
"""The chance that a person leaves after a failed attempt, though they may make another."""
PHONES = ("P1", "P2", "P3")
"""Each person keeps to one of these. The last is the old one."""
PASSES_LIVENESS = {"print": 0.01, "replay": 0.03, "mask": 0.15}
"""For each species of attack, the chance that the liveness check lets it through to the comparison."""
ATTACK_MATCH_CHANCE = 0.8
"""The chance that an attack matches once it has passed the liveness check."""
ENROLMENT_CODES = {"success": "OK", "failure": "DOC_UNREADABLE"}
ATTEMPT_CODES = {
    Outcome.MATCH: "ACCEPT",
    Outcome.NON_MATCH: "NO_MATCH",
    Outcome.NOT_ACQUIRED: "NO_FACE",
    Outcome.NOT_LIVE: "LIVENESS_FAIL",
    Outcome.GAVE_UP: "GAVE_UP",
}
"""The laboratory's own word for each way in which an attempt ends."""
_DECIMALS = 4
"""The decimal places of the scores and of the threshold."""


@dataclass(frozen=True)
class Laboratory:
    """One system's test. Its three rates hold for one try by people whose ease is 0, as the matcher's FNMR does."""

    matcher: Matcher
    """It has the people, the effects of their demographics, the shares of variance and the seed."""
    not_enrolled: float
    not_acquired: float
    not_live: float
    old_phone_effect: float
    """What the old phone adds to every margin."""
    visits: Ints
    """The number of transactions that each person makes if they enrol."""
    impostor_transactions: int
    """How many are drawn. Those in which either person did not enrol are then dropped."""

    @property
    def people(self) -> SyntheticPeople:
        """Everyone who takes part."""
        return self.matcher.people

    @property
    def threshold(self) -> float:
        """The lowest score that the system takes for a match."""
        return round(self.matcher.threshold, _DECIMALS)

    @cached_property
    def phones(self) -> SyntheticGroups:
        """Each person's phone, which is the same for every system."""
        codes = random_stream(self.matcher.seed, "phones").integers(0, len(PHONES), len(self.people))
        return SyntheticGroups(PHONES, codes)

    @cached_property
    def ease(self) -> Floats:
        """What each person's demographics and phone add to their margins."""
        has_old_phone = self.phones.codes == len(PHONES) - 1
        return np.asarray(self.people.total_effect(self.matcher.mated_effects) + self.old_phone_effect * has_old_phone)

    @cached_property
    def enrolled(self) -> Bools:
        """Whether each person enrolled."""
        return self._margins(self.not_enrolled, np.arange(len(self.people)), "enrol") >= 0

    @cached_property
    def _personal_ease(self) -> Floats:
        """Each person's ease together with their own random effect."""
        return self.ease + math.sqrt(self.matcher.subject_share) * self._normals(len(self.people), "person")

    def _normals(self, size: int, *purpose: str | int) -> Floats:
        """Return this system's standard normal numbers for one purpose. The same purpose gives the same numbers."""
        return system_normals(self.matcher.seed, self.matcher.system, size, "laboratory", *purpose).astype(float)

    def _margins(self, rate: float, person: Ints, *purpose: str | int) -> Floats:
        """Draw a margin for each try at a stage, given the stage's rate of failure and who makes each try."""
        noise = math.sqrt(1 - self.matcher.subject_share) * self._normals(len(person), *purpose)
        return np.asarray(self._personal_ease[person] + noise - float(ndtri(rate)))

    def _phone_labels(self, person: Ints) -> pl.Series:
        """Return the phone of each of some people."""
        return pl.Series(PHONES).gather(self.phones.codes[person])

    def log(self) -> Iterator[pl.DataFrame]:
        """Yield the log in batches, person by person, with a row for each enrolment and for each genuine attempt."""
        people_per_batch = max(1, BATCH_ROWS // (MAX_ATTEMPTS * int(self.visits.max())))
        for batch, rows in batches(len(self.people), people_per_batch):
            person = np.arange(rows.start, rows.stop)
            parts = [self._enrolments(person), self._attempts(person[self.enrolled[person]], batch)]
            yield pl.concat(parts).sort("Participant", maintain_order=True)

    def _enrolments(self, person: Ints) -> pl.DataFrame:
        """Return the row of the log for the enrolment of each of some people."""
        codes = pl.Series([ENROLMENT_CODES["failure"], ENROLMENT_CODES["success"]])
        ones = np.ones(len(person), np.int64)
        results = codes.gather(self.enrolled[person].astype(np.intp))
        return self._log_rows(person, "enrol", ones, ones, results, scores=np.full(len(person), np.nan))

    def _attempts(self, enrolled: Ints, batch: int) -> pl.DataFrame:
        """Return the rows of the log for all the transactions of some people who enrolled."""
        visits = self.visits[enrolled]
        first_visits = np.repeat(np.cumsum(visits) - visits, visits)
        visit_numbers = np.arange(visits.sum()) - first_visits + 1

        # Every attempt that a transaction may have is drawn. Those that were not needed are dropped at the end.
        person = np.repeat(enrolled, visits * MAX_ATTEMPTS)
        transaction = np.repeat(visit_numbers, MAX_ATTEMPTS)
        attempt = np.tile(np.arange(MAX_ATTEMPTS) + 1, len(visit_numbers))
        scores = _as_logged(self.threshold + self._margins(self.matcher.fnmr, person, "compare", batch))

        # The stages are taken from last to first, so that the earliest failure is the one that stays.
        outcomes = np.where(scores >= self.threshold, Outcome.MATCH, Outcome.NON_MATCH)
        outcomes[self._margins(self.not_live, person, "liveness", batch) < 0] = Outcome.NOT_LIVE
        outcomes[self._margins(self.not_acquired, person, "acquire", batch) < 0] = Outcome.NOT_ACQUIRED
        would_give_up = self._normals(len(person), "give up", batch) < ndtri(GIVE_UP_CHANCE)
        outcomes[would_give_up & (attempt > 1)] = Outcome.GAVE_UP
        scores[~np.isin(outcomes, [Outcome.MATCH, Outcome.NON_MATCH])] = np.nan

        is_last = np.isin(outcomes, [Outcome.MATCH, Outcome.GAVE_UP]).reshape(-1, MAX_ATTEMPTS)
        earlier_endings: Ints = np.cumsum(is_last, axis=1) - is_last
        made = (earlier_endings == 0).ravel()
        results = pl.Series([ATTEMPT_CODES.get(outcome) for outcome in Outcome]).gather(outcomes[made])
        return self._log_rows(person[made], "verify", transaction[made], attempt[made], results, scores[made])

    def _log_rows(
        self, person: Ints, step: str, transaction: Ints, attempt: Ints, results: pl.Series, scores: Floats
    ) -> pl.DataFrame:
        """Return some rows of one step under the log's headings. A score of NaN is left blank."""
        return pl.DataFrame(
            {
                "Participant": self.people.ids.gather(person),
                "Step": pl.repeat(step, len(person), eager=True),
                "Transaction": transaction,
                "Attempt": attempt,
                "Phone": self._phone_labels(person),
                "Result": results,
                "Score": pl.Series(scores, nan_to_null=True),
            }
        )

    def impostors(self) -> Iterator[pl.DataFrame]:
        """Yield the impostors' scores in batches.

        They are worked out afterwards, so each transaction has all its attempts, whether or not an earlier one matched.
        """
        partners = PartnerDraw(self.people.cells.codes)
        for batch, rows in batches(self.impostor_transactions, BATCH_ROWS // MAX_ATTEMPTS):
            random = random_stream(self.matcher.seed, "impostors", batch)
            drawn_probe = random.integers(0, len(self.people), len(rows))
            drawn_reference = partners.draw(drawn_probe, random)

            probe = np.repeat(drawn_probe, MAX_ATTEMPTS)
            reference = np.repeat(drawn_reference, MAX_ATTEMPTS)
            attempts = pl.DataFrame(
                {
                    "Selfie": self.people.ids.gather(probe),
                    "Document": self.people.ids.gather(reference),
                    "Transaction": np.repeat(np.arange(rows.start, rows.stop) + 1, MAX_ATTEMPTS),
                    "Attempt": np.tile(np.arange(MAX_ATTEMPTS) + 1, len(rows)),
                    "Phone": self._phone_labels(probe),
                    "Score": _as_logged(self.matcher.scores(probe, reference, batch).astype(float)),
                }
            )
            yield attempts.filter(self.enrolled[probe] & self.enrolled[reference])

    def attacks(self) -> Iterator[pl.DataFrame]:
        """Yield in batches one attack on each person who enrolled. An attack that was stopped has no score."""
        liveness_probits = ndtri(list(PASSES_LIVENESS.values()))
        for batch, rows in batches(len(self.people)):
            person = np.arange(rows.start, rows.stop)
            species = random_stream(self.matcher.seed, "species", batch).integers(0, len(PASSES_LIVENESS), len(rows))
            margins = ndtri(ATTACK_MATCH_CHANCE) + self._normals(len(rows), "attack score", batch)
            scores = _as_logged(self.threshold + margins)
            scores[self._normals(len(rows), "attack liveness", batch) >= liveness_probits[species]] = np.nan
            attacks = pl.DataFrame(
                {
                    "Document": self.people.ids.gather(person),
                    "Species": pl.Series(list(PASSES_LIVENESS)).gather(species),
                    "Phone": self._phone_labels(person),
                    "Score": pl.Series(scores, nan_to_null=True),
                }
            )
            yield attacks.filter(self.enrolled[person])


def _as_logged(scores: Floats) -> Floats:
    """Return scores cut to the threshold's decimal places. They are rounded down, so that none crosses it."""
    scale = 10**_DECIMALS
    return np.asarray(np.floor(scores * scale) / scale)
