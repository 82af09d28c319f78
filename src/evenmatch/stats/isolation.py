"""Whether sums and differences of published groups can single out a few people.

A report that is made public must not reveal the results of a few people. If two of its groups differ by only three
people, the difference of their counts of errors is those three people's errors. `light_cuts` looks for such differences
between two ways of grouping people, and `isolates_few` for those that combine any number of ways.

For `light_cuts`, each group is a node of a graph, and the weight of an edge is the number of people who are in both of
its groups. The edges that leave a set of nodes, its *cut*, are then the people by whom two sums of groups differ.
"""

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints

_MAX_SETS_TRIED = 50
_LEAST_EIGENVALUE = 1e-6
"""A smaller eigenvalue is taken as 0, allowing for rounding error."""
_NEARLY_ONE = 1 - 1e-8


def light_cuts(weights: Floats, least: float) -> list[Bools]:
    """Return some sets of a graph's nodes whose edges to the other nodes weigh more than 0 and less than `least`.

    Each set is a mask over the nodes, and the list is empty only if there is no such set. `weights` holds the weight
    of each edge, and is symmetric with a zero diagonal.

    The search uses the maximum adjacency order, as Stoer and Wagner's minimum cut does. A node's *attachment* is the
    weight of its edges to the nodes before it in that order. No cut between two neighbours in the order is lighter than
    the later one's attachment. So neighbours with an attachment of `least` or more are merged, again and again, until
    the edges of a merged node weigh less than `least` or no edge is left.

    >>> chain = np.array([[0, 30, 0, 0], [30, 0, 4, 0], [0, 4, 0, 30], [0, 0, 30, 0]], dtype=float)
    >>> [side.tolist() for side in light_cuts(chain, 20)]
    [[True, True, False, False], [False, False, True, True]]
    """
    merged_into = np.arange(len(weights))
    while True:
        degrees = weights.sum(axis=1)
        light_nodes = np.flatnonzero((degrees > 0) & (degrees < least))
        if len(light_nodes) or not degrees.any():
            return [merged_into == node for node in light_nodes]

        # Each run of firmly attached neighbours becomes one node, with the sum of their edges.
        order, attachments = _maximum_adjacency_order(weights)
        starts_run = attachments < least
        starts = np.flatnonzero(starts_run)
        reordered = weights[np.ix_(order, order)]
        weights = np.add.reduceat(np.add.reduceat(reordered, starts, axis=0), starts, axis=1)
        np.fill_diagonal(weights, 0)
        run_of_node = (np.cumsum(starts_run) - 1)[np.argsort(order)]
        merged_into = run_of_node[merged_into]


def _maximum_adjacency_order(weights: Floats) -> tuple[Ints, Floats]:
    """Return the nodes in an order where each is the most attached to those before it, and each one's attachment.

    A node's attachment to some others is the weight of its edges to them.
    """
    order = []
    attachments = []
    attachment_so_far = np.zeros(len(weights))
    for _ in range(len(weights)):
        node = int(attachment_so_far.argmax())
        order.append(node)
        attachments.append(attachment_so_far[node])
        attachment_so_far += weights[node]
        attachment_so_far[node] = -np.inf
    return np.array(order), np.array(attachments)


def isolates_few(members: Floats, people: Floats, least: float) -> bool:
    """Return whether a linear combination of the groups is found that is 0 for all but fewer than `least` people.

    `members` has a row for each kind of person and a column for each group, with a 1 where that kind is in the group.
    `people` holds the number of people of each kind.

    Take `members`, with a row for each person, as the design matrix of a regression. Such a combination exists for a
    set of people exactly if their block of the hat matrix has the eigenvalue 1, and then one of them has a leverage
    above `1 / least`. For each kind of person with such a leverage (up to 50 kinds), one set is tried: the people with
    the largest entries in that row of the hat matrix. So True is certain, but False is not, since trying every set is
    not feasible.

    >>> members = np.array([[1, 1, 0, 1], [1, 0, 1, 1], [1, 0, 0, 0], [1, 0, 0, 1]], dtype=float)
    >>> [isolates_few(members, np.array([50, 50, 50, odd]), 20) for odd in (3, 30)]
    [True, False]
    """
    eigenvalues, eigenvectors = np.linalg.eigh(members.T @ (members * people[:, None]))
    nonzero = eigenvalues > _LEAST_EIGENVALUE
    # Only rare kinds of person can be among the few. The product of two rows of `basis` is an entry of the hat matrix.
    is_rare = people < least
    rare_people = people[is_rare]
    basis = members[is_rare] @ (eigenvectors[:, nonzero] / np.sqrt(eigenvalues[nonzero]))
    leverage = np.square(basis).sum(axis=1)

    sets_to_try = min(_MAX_SETS_TRIED, np.count_nonzero(leverage * least > 1))
    for centre in np.argsort(-leverage)[:sets_to_try]:
        nearest_first = np.argsort(-np.abs(basis @ basis[centre]))
        few = nearest_first[np.cumsum(rare_people[nearest_first]) < least]
        largest_singular_value = np.linalg.norm(basis[few] * np.sqrt(rare_people[few, None]), 2)
        if largest_singular_value > _NEARLY_ONE:
            return True
    return False
