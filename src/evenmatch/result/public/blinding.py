"""The names that a public edition uses for systems, and for any other text that would give a system away.

A system is published under an alias, such as "System A". The systems of one vendor share its letter: "Vendor B" has
"System B1" and "System B2". The name of a variable, a group or a kind of exception may have a system's name, label or
vendor in it, as in "acme_camera". Such a text is replaced by a stand-in, such as "(name withheld 1)".

A *public edition* is a copy of a result that is fit to publish. An *exception* is an event noted in a transaction log,
such as "assisted". Its kind is free text, and its rate is the metric `exception:KIND`. An *intersection* crosses
several variables, and has a name such as "sex+age".
"""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from string import ascii_uppercase

from evenmatch.catalogue.metrics import base_metric, is_exception, metric_detail, metric_entry
from evenmatch.plan.model import Plan
from evenmatch.plan.variables import crossed_name
from evenmatch.result.base import SUPPRESSED, grouped
from evenmatch.result.model import Results
from evenmatch.result.rates import RateRow
from evenmatch.vocabulary import split_camel_case

_GENERIC_WORD = re.compile(
    r"old|new|one|two|system|model|vendor|algorithm|matcher|baseline|candidate|current|installed|first|second|other"
    r"|all|the|and|not|with|high|low"
)
"""Words in a system's name that point to no maker. They are also ordinary labels, as in the age group "old"."""
_TRADE_WORD = re.compile(
    r"faces?|facial|finger|fingerprints?|iris|voice|palm|selfie|photo|document|biometrics?|identity|camera|mobile"
    r"|match|matching|search|duplicate|dedup|verify|verification|identification|recognition|liveness|check|capture"
    r"|engine|service|version|release|for|inc|ltd|limited|corp|gmbh"
)
"""Words of the trade, which describe a product in its label and point to no maker, as in "Acme 4.2, face match"."""
_SHORT_WORD = re.compile("[a-z]{,3}")
"""A word of at most three letters."""


def system_aliases(results: Results, published_rates: Sequence[RateRow]) -> dict[str, str]:
    """Return the alias of each system by its real name, starting with "System A".

    The plan's order or the alphabet's would tell which system is which. So letters are given in ascending order of the
    systems' published rates, starting with the overall FNMR or FNIR. Ties are broken by the systems' differentials.
    A vendor's systems share a letter and are numbered, with those that search a gallery last.
    """
    rates: dict[str, list[tuple[bool, bool, str, str, str, float]]] = {name: [] for name in _system_names(results)}
    for rate in published_rates:
        rates[rate.system].append(_rate_order(rate))
    gaps: dict[str, list[float]] = {name: [] for name in rates}
    for gap in results.differentials:
        gaps[gap.system].append(gap.estimate or 0)
    ordered = sorted(rates, key=lambda name: (sorted(rates[name]), gaps[name]))
    if results.plan and any(system.vendor for system in results.plan.systems.values()):
        searching = {name for name, system in results.plan.systems.items() if system.searches}
        ordered.sort(key=lambda name: name in searching)

    aliases = {}
    for position, systems in enumerate(grouped(ordered, results.vendor_of).values()):
        for number, name in enumerate(systems, start=1):
            aliases[name] = f"System {_letters(position)}{number if len(systems) > 1 else ''}"
    return aliases


def vendor_aliases(results: Results, aliases: Mapping[str, str]) -> dict[str, str]:
    """Return the alias of each vendor that the plan names, by its real name, given the systems' `aliases`."""
    named = {system.vendor for system in results.plan.systems.values()} if results.plan else set()
    vendors = dict.fromkeys(results.vendor_of(system) for system in aliases)
    return {vendor: f"Vendor {_letters(position)}" for position, vendor in enumerate(vendors) if vendor in named}


def _system_names(results: Results) -> list[str]:
    """Return the name of every system in the plan, or in any of the tables from which a public edition is made."""
    names = list(results.plan.systems) if results.plan else []
    for table in (
        results.rates,
        results.differentials,
        results.criteria,
        results.confounding,
        results.notes,
        results.thresholds,
    ):
        names.extend(row.system for row in table if row.system is not None)
    return list(dict.fromkeys(names))


def _rate_order(rate: RateRow) -> tuple[bool, bool, str, str, str, float]:
    """Return a key that sorts overall rates before those by group, and false negatives before other errors."""
    is_by_variable = rate.variable is not None
    is_other_error = metric_entry(rate.metric).error_type != "false_negative"
    return is_by_variable, is_other_error, rate.metric, rate.variable or "", rate.group or "", rate.estimate or 0


def _letters(position: int) -> str:
    """Return the letters for a position from 0, as a spreadsheet names its columns: A to Z, then AA, AB and so on."""
    rounds, last = divmod(position, len(ascii_uppercase))
    leading = _letters(rounds - 1) if rounds else ""
    return leading + ascii_uppercase[last]


class PublicNames:
    """A translator of names from the data or the plan into those that may be published.

    Stand-ins are numbered as they are first needed, and one text always gets the same stand-in.
    """

    def __init__(self, aliases: Mapping[str, str], plan: Plan | None, rare_exceptions: Collection[str]) -> None:
        """Work out which words would give a system away.

        Args:
            aliases: Each system's alias, by its real name.
            plan: The plan of the full result, which has the systems' labels and vendors.
            rare_exceptions: The metrics for kinds of exception that too few people had, whose kind is not published.
        """
        self.aliases = aliases
        self._intersections = {each.name: each.of for each in plan.intersections} if plan else {}
        self._rare_exceptions = rare_exceptions
        self._unspaced_system_names = {"".join(_plain_words(system)) for system in aliases}
        system_words = set(self._unspaced_system_names)
        for system in aliases:
            system_words.update(_plain_words(system))
        planned_systems = plan.systems if plan else {}
        for settings in planned_systems.values():
            for text in (settings.label, settings.vendor):
                words = _plain_words(text or "")
                self._unspaced_system_names.add("".join(words))
                system_words.add("".join(words))
                system_words.update(word for word in words if not _TRADE_WORD.fullmatch(word))
        self._telltale_words = {word for word in system_words if _is_distinctive(word)}
        self._public_labels: dict[str, str] = {}
        self._stand_ins: dict[str, str] = {}

    def system(self, name: str) -> str:
        """Return a system's alias."""
        return self.aliases[name]

    def label(self, text: str) -> str:
        """Return a name, such as a group's or a variable's, as it is, or a stand-in if it would give a system away."""
        if text not in self._public_labels:
            needs_stand_in = text != SUPPRESSED and self._gives_system_away(text)
            self._public_labels[text] = self._stand_in(text) if needs_stand_in else text
        return self._public_labels[text]

    def wording(self, text: str | None) -> str | None:
        """Return words of the plan that an edition can do without, such as a label, unless they give a system away."""
        return None if text is None or self._gives_system_away(text) else text

    def variable(self, name: str) -> str:
        """Return the public name of a variable. That of an intersection is made from those of its parts."""
        parts = self._intersections.get(name, (name,))
        return crossed_name(self.label(part) for part in parts)

    def metric(self, metric: str) -> str:
        """Return the public key of a metric. Only a kind of exception can change, being free text from a log.

        A rare kind becomes `SUPPRESSED`, and one that would give a system away gets a stand-in.
        """
        if not is_exception(metric):
            return metric
        kind = metric_detail(metric)
        if metric in self._rare_exceptions:
            public_kind = SUPPRESSED
        elif any(len(word) > 1 and word in self._unspaced_system_names for word in _plain_words(kind)):
            # A log belongs to one system, so here even a generic name such as "old" tells which.
            public_kind = self._stand_in(kind)
        else:
            public_kind = self.label(kind)
        return f"{base_metric(metric)}:{public_kind}"

    def _gives_system_away(self, text: str) -> bool:
        """Return whether a text has a distinctive word of a system's name in it, however it is spaced.

        For a system called "Acme v2", the texts "acme_camera" and "AC-ME" both do.
        """
        words = _plain_words(text)
        text_from_each_word = ["".join(words[start:]) for start in range(len(words))]
        for telltale in self._telltale_words:
            # A short name counts only at the start of a word, since "nec" is also in "connection".
            if _SHORT_WORD.fullmatch(telltale):
                is_in_text = any(tail.startswith(telltale) for tail in text_from_each_word)
            else:
                is_in_text = telltale in "".join(words)
            if is_in_text:
                return True
        return False

    def _stand_in(self, text: str) -> str:
        """Return the numbered stand-in for a text."""
        return self._stand_ins.setdefault(text, f"(name withheld {len(self._stand_ins) + 1})")


def _plain_words(text: str) -> list[str]:
    """Return the words of a text in lower case and without accents. Digits stay with their letters, as in "v2"."""
    unaccented = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    return re.findall(r"[^\W_]+", split_camel_case(unaccented).casefold())


def _is_distinctive(word: str) -> bool:
    """Return whether a word of a system's name could identify the system.

    A single character, two letters, a number or a generic word such as "model" cannot. "v2" can.
    """
    is_two_letters = len(word) == 2 and word.isascii() and word.isalpha()
    return len(word) > 1 and not is_two_letters and not word.isdigit() and not _GENERIC_WORD.fullmatch(word)
