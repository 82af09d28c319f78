"""Light cuts of a weighted graph."""

import numpy as np

from evenmatch._arrays import Bools, Floats


def light_cuts(weights: Floats, least: float) -> list[Bools]:
    """Some sets of nodes whose edges to the others weigh more than 0 and less than `least`. Empty if there is none.

    `weights` is symmetric, with a zero diagonal. When nodes are taken in order of their attachment to those before
    them, no cut between two neighbours in that order is lighter than the later one's attachment. So neighbours with
    an attachment of `least` or more are merged, until a merged node is itself light or no edge is left.

    >>> chain = np.array([[0, 30, 0, 0], [30, 0, 4, 0], [0, 4, 0, 30], [0, 0, 30, 0]], dtype=float)
    >>> [side.tolist() for side in light_cuts(chain, 20)]
    [[True, True, False, False], [False, False, True, True]]
    """
    merged_into = np.arange(len(weights))
    while True:
        degree = weights.sum(axis=1)
        light = np.flatnonzero((degree > 0) & (degree < least))
        if len(light) or not degree.any():
            return [merged_into == node for node in light]
        order, opens, attachment = [], [], np.zeros(len(weights))
        for _ in weights:
            node = int(attachment.argmax())
            order.append(node)
            opens.append(attachment[node] < least)
            attachment += weights[node]
            attachment[node] = -np.inf
        starts = np.flatnonzero(opens)
        weights = np.add.reduceat(np.add.reduceat(weights[np.ix_(order, order)], starts, axis=0), starts, axis=1)
        np.fill_diagonal(weights, 0)
        merged_into = (np.cumsum(opens) - 1)[np.argsort(order)][merged_into]
