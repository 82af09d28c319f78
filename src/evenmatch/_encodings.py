"""Detecting the text encoding of a plan or a table, with the library charset_normalizer."""

import math

WINDOWS_1252 = "cp1252"
_USUAL = ["utf_8", "utf_16", "utf_32", WINDOWS_1252]
"""The encodings that need no key in the plan. The library takes `utf_16` and `utf_32` only after a byte-order mark."""
_STARTING_WITH_ZERO = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]
"""The encodings that can put a zero among the first two bytes of a text. The last two are UTF-16 without a mark."""


def encoding_of(data: bytes) -> str | None:
    """Return the name of the codec for some bytes of UTF-8, UTF-16, UTF-32 or Windows-1252, or None for other bytes."""
    if data.isascii() and 0 not in data[:2]:
        return "utf_8"
    from charset_normalizer import from_bytes  # It is slow to import, and most text is ASCII.

    # The threshold is how garbled a text may look. A table of codes and signs looks very garbled, so the threshold is
    # infinite, except where nothing else would tell UTF-16 from a binary file.
    if 0 in data[:2]:
        candidates, threshold = _STARTING_WITH_ZERO, 1.0
    else:
        candidates, threshold = _USUAL, math.inf
    matches = from_bytes(data, cp_isolation=candidates, threshold=threshold, preemptive_behaviour=False)
    # The best match comes first. Almost any bytes are valid Windows-1252, so that is always the last choice.
    return min((match.encoding for match in matches), key=lambda name: name == WINDOWS_1252, default=None)
