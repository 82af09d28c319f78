"""Finding the block that a link goes to, by the topics of `report/topics.py`."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from evenmatch.report.topics import Topic


class Target(NamedTuple):
    """A place in a document to which a link can go."""

    id: str
    """The place's anchor. It is made from a number, and never from a user's text."""
    label: str
    """The words by which a reader finds the place on paper, such as "Table 12" or "section 4.2"."""
    in_annex: bool
    is_section: bool


class Targets:
    """The places of one document, by the topics that they are evidence of."""

    def __init__(self) -> None:
        self._listing: defaultdict[Topic, list[Target]] = defaultdict(list)
        """The places that list each topic itself, in reading order."""
        self._within: defaultdict[Topic, list[Target]] = defaultdict(list)
        """The places that list a narrower topic than each, in reading order."""

    def add(self, target: Target, topics: Iterable[Topic]) -> None:
        """Record that a place is evidence of these topics."""
        for topic in topics:
            self._listing[topic].append(target)
            for length in range(1, len(topic)):
                self._within[topic[:length]].append(target)

    def find(self, topic: Topic) -> Target | None:
        """Return the best place for a topic, or None if the document has none.

        That is a place with the topic or a narrower one, and failing that a place with the nearest wider topic. A place
        whose topic parts from this one, as that of another system or metric does, is never taken. Among equals, the
        body comes before the annex, the topic itself before a narrower one, and a block before a whole section.
        """
        candidates = sorted(self._listing.get(topic, []), key=_is_section) + self._within.get(topic, [])
        wider = topic[:-1]
        while wider and not candidates:
            candidates = sorted(self._listing.get(wider, []), key=_is_section)
            wider = wider[:-1]
        return min(candidates, key=lambda target: target.in_annex, default=None)


def _is_section(target: Target) -> bool:
    return target.is_section
