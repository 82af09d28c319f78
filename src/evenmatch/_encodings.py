"""Detecting the text encoding of a plan or a table, with the library charset_normalizer."""

import math

WINDOWS_1252 = "cp1252"
_DOCUMENTED = ["utf_8", "utf_16", "utf_32", WINDOWS_1252]
"""The library accepts `utf_16` and `utf_32` only after a byte-order mark."""
_STARTING_WITH_ZERO = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]
"""What text can be if one of its first two bytes is zero. The last two are UTF-16 without a mark."""


def encoding_of(data: bytes) -> str | None:
    """Return which of the documented encodings the bytes are in, or None if they are in none of them."""
    from charset_normalizer import from_bytes  # Imported here, since a run on frames or Parquet may never need it.

    # The threshold is how garbled a text may look. A table of codes and signs looks very garbled, so the threshold is
    # infinite, except where nothing else would tell UTF-16 from a binary file.
    if 0 in data[:2]:
        candidates, threshold = _STARTING_WITH_ZERO, 1.0
    else:
        candidates, threshold = _DOCUMENTED, math.inf
    matches = from_bytes(data, cp_isolation=candidates, threshold=threshold, preemptive_behaviour=False)
    # The best match comes first. Almost any bytes are valid Windows-1252, so that is always the last choice.
    return min((match.encoding for match in matches), key=lambda name: name == WINDOWS_1252, default=None)
