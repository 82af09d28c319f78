"""Which verdicts at the levels of a condition may be shown in the public edition, the publishable copy of a result.

A *condition* is a circumstance of a trial, such as the phone, and its values are its *levels*. A criterion can hold at
each level, for everyone and for each group. Such a verdict may be shown only if enough people are behind it.
"""

from collections import defaultdict

from evenmatch.plan.labels import MISSING
from evenmatch.result.model import Results
from evenmatch.result.verdicts import CriterionRow


class LevelDisclosure:
    """A record of how many people were at each level, from the table `strata`."""

    def __init__(self, results: Results, min_people: int) -> None:
        self._min_people = min_people
        # By system, metric, condition, level and variable, and then by group. Everyone has None for the last two.
        self._people: dict[tuple[str | None, ...], dict[str | None, int]] = defaultdict(dict)
        for row in results.strata:
            self._people[row.system, row.metric, row.by, row.level, row.variable][row.group] = row.subjects

    def shows_level(self, row: CriterionRow) -> bool:
        """Return whether enough people were at a verdict's level for it to be named."""
        return self._people_by_group(row, variable=None).get(None, 0) >= self._min_people

    def shows_verdict(self, row: CriterionRow) -> bool:
        """Return whether the level and every group that a verdict is about have enough people."""
        people = self._people_by_group(row, row.variable)
        groups: list[str | None] = [group for group in (row.group, row.versus) if group is not None]
        behind = groups or [group for group in people if group != MISSING]  # A summary rests on all the groups.
        return self.shows_level(row) and all(people.get(group, 0) >= self._min_people for group in behind)

    def _people_by_group(self, row: CriterionRow, variable: str | None) -> dict[str | None, int]:
        """Return the people of each group of a variable at a verdict's level."""
        return self._people.get((row.system, row.metric, row.by, row.by_level, variable), {})
