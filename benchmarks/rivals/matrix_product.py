"""The floor for embeddings: the bare blocked product of every pair of unit vectors, on all cores."""

import sys

import numpy as np

BLOCK = 2048
vectors = np.load(sys.argv[1])
vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
scores = np.empty((BLOCK, BLOCK), np.float32)
for row in range(0, len(vectors), BLOCK):
    for column in range(row, len(vectors), BLOCK):
        left, right = vectors[row : row + BLOCK], vectors[column : column + BLOCK]
        np.matmul(left, right.T, out=scores[: len(left), : len(right)])
