"""Claims in plain words, the same in every format."""
