"""Names that stand among groups or systems, and sum up the others."""

import re
from collections.abc import Iterable

TOTALS = (
    "overall", "all", "total", "(all)", "(overall)", "all groups", "everyone", "pooled", "combined", "aggregate",
)  # fmt: skip
"""These name everyone's rate."""
OF_SYSTEMS = (
    "total", "totals", "grand total", "sum", "mean", "average", "avg", "median", "min", "minimum", "max", "maximum",
    "std", "stdev", "std dev",
)  # fmt: skip
_STATISTICS = (
    "avg ave average mean median geomean gmean sum std stdev stddev stderr sem sigma deviation var variance mad iqr "
    "min max minimum maximum worst best range spread gap diff difference differential delta disparity ratio ser gini "
    "garbe fdr bias skew skewness fairness threshold rank count trials errors interval \u03b4 \u03c3 \u03bc ±"
)
_CODES = "sd se cv ci ir n"
"""Statistics, unless the groups are codes too: SE is also Sweden."""
_QUALIFIERS = (
    "standard dev error err macro micro weighted unweighted geo geometric abs absolute rel relative case group groups "
    "overall all of to over across index coefficient lower upper low high lo hi bound limit 90 95 99"
)


def summaries_among(names: Iterable[str]) -> set[str]:
    """Those such as `Avg`, `Std. dev.` and `Max/Min`, and those such as `North CI low` beside `North`."""
    words = {name: tuple(re.findall(r"[^\W_]+|±", name.casefold())) for name in names}
    coded = any(len(name) == 2 and name.isalpha() and name.casefold() not in _CODES.split() for name in words)
    statistics = {*_STATISTICS.split(), *(() if coded else _CODES.split())}
    qualifiers = set(_QUALIFIERS.split())
    known = set(words.values())

    def is_summary(some: tuple[str, ...], telling: set[str]) -> bool:
        return not telling.isdisjoint(some) and set(some) <= telling | qualifiers

    beside = statistics | {"lower", "upper", *_CODES.split()}
    return {
        name
        for name, own in words.items()
        if is_summary(own, statistics)
        or any(own[:at] in known and is_summary(own[at:], beside) for at in range(1, len(own)))
        or any(own[at:] in known and is_summary(own[:at], statistics) for at in range(1, len(own)))
    }
