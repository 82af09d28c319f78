"""The findings in plain words, one module to a topic. The words are the same in every format.

Nothing is decided here. A function that has nothing to say returns an empty text, which `paragraph` skips.
"""
