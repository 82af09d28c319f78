"""The trials and errors among all pairs of some vectors at a threshold, by a plain count. It checks the answer."""

import json
import sys

import numpy as np
import polars as pl

BLOCK = 2048
ROUNDING = 1e-6
vectors = np.load(sys.argv[1])
vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
people = pl.read_parquet(sys.argv[2])["subject"].rank("dense").to_numpy()
threshold = float(sys.argv[3])

# These have the matches at a threshold just above the given one, and at one just below.
false_matches, true_matches = np.zeros(2, int), np.zeros(2, int)
for row in range(0, len(vectors), BLOCK):
    for column in range(row, len(vectors), BLOCK):
        scores = vectors[row : row + BLOCK] @ vectors[column : column + BLOCK].T
        down, across = np.divmod(np.flatnonzero(scores >= threshold - ROUNDING), scores.shape[1])
        is_pair = row + down < column + across
        is_mated = people[row + down] == people[column + across]
        is_clear = scores[down, across] >= threshold + ROUNDING
        for matches, is_counted in ((false_matches, is_pair & ~is_mated), (true_matches, is_pair & is_mated)):
            matches += [np.sum(is_counted & is_clear), np.sum(is_counted)]

samples = np.bincount(people)
mated = int(np.sum(samples * (samples - 1) // 2))
non_mated = len(vectors) * (len(vectors) - 1) // 2 - mated
print(
    json.dumps({"fmr": [non_mated, *false_matches.tolist()], "fnmr": [mated, *(mated - true_matches[::-1]).tolist()]})
)
