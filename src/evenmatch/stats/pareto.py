"""The Pareto front of points that each have two costs, such as a system's error rate and its Gini."""

import math
from collections.abc import Sequence
from itertools import groupby


def on_front(points: Sequence[tuple[float, float]]) -> list[bool]:
    """Return, for each point, whether no other is at least as low in both costs and lower in one.

    Points that are equal are all on the front, or all off it.
    """
    is_on_front = [False] * len(points)
    # In ascending order, a point is on the front if its second cost is below that of every point before it.
    ascending = sorted(range(len(points)), key=lambda index: points[index])
    lowest_second_cost = math.inf
    for rank, (point, equal_points) in enumerate(groupby(ascending, key=lambda index: points[index])):
        _, second_cost = point
        if rank == 0 or second_cost < lowest_second_cost:
            lowest_second_cost = second_cost
            for index in equal_points:
                is_on_front[index] = True
    return is_on_front
