"""Pareto fronts of two costs."""

import math
from collections.abc import Sequence
from itertools import groupby


def on_front(points: Sequence[tuple[float, float]]) -> list[bool]:
    """For each point, whether no other is at least as low in both costs and lower in one.

    Equal points share their fate.
    """
    front = [False] * len(points)
    best = math.inf
    order = sorted(range(len(points)), key=points.__getitem__)
    for rank, (point, equals) in enumerate(groupby(order, key=points.__getitem__)):
        if rank == 0 or point[1] < best:
            best = point[1]
            for index in equals:
                front[index] = True
    return front
