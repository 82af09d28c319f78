"""Write synthetic-rates.csv: FMR and FNMR of 126 invented systems in 8 invented groups.

No figure in it was measured. Run it as `python make_table.py [FILE]`.
"""

import csv
import random
import sys
from pathlib import Path
from statistics import NormalDist

SYSTEMS = 126
GROUPS = [f"{sex}.R{region}" for sex in "FM" for region in (1, 2, 3, 4)]
# What the systems share: how much harder each group is, as a power of 10.
FNMR_PATTERN = (0.25, 0.15, -0.2, 0.0, 0.2, 0.05, -0.3, -0.15)
FMR_PATTERN = (1.6, 0.9, 1.1, 0.25, 1.3, 0.6, 0.7, 0.0)
# Only `random()` is promised to repeat across Python versions.
_UNIFORM = random.Random(19795).random


def normal(mean: float, sd: float) -> float:
    return NormalDist(mean, sd).inv_cdf(_UNIFORM())


def system() -> list[str]:
    """One system's rates, at a threshold that aims at a mean FMR of 1 in 10,000."""
    skill = normal(0, 1)
    # Weak systems fail everyone, so their groups lie closer together.
    fnmr_spread, fmr_spread = 10 ** normal(0.13 * skill, 0.13), 10 ** normal(-0.08, 0.14)
    confusions = [10 ** normal(fmr_spread * alike, 0.1) for alike in FMR_PATTERN]
    scale = 10 ** normal(-4, 0.15) * len(GROUPS) / sum(confusions)
    rates = []
    for harder, confusion in zip(FNMR_PATTERN, confusions, strict=True):
        odds = 10 ** normal(-1.8 - 0.5 * skill + fnmr_spread * harder, 0.06)
        # Rounding, as in a printed table, leaves the best systems a few rates of 0.
        rates += [f"{odds / (1 + odds):.3f}" if odds < 1e-3 else f"{odds / (1 + odds):.4f}", f"{confusion * scale:.2e}"]
    return rates


def main(path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["Algorithm", *(f"{metric}.{group}" for group in GROUPS for metric in ("FNMR", "FMR"))])
        writer.writerows([f"synthetic-{number:03}", *system()] for number in range(1, SYSTEMS))
        # The last one matches everyone with everyone, which is perfectly even.
        writer.writerow([f"synthetic-{SYSTEMS}", *["0", "1"] * len(GROUPS)])


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("synthetic-rates.csv"))
