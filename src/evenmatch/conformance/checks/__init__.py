"""The checks that the table of requirements calls, with a module to a topic of the standard.

A check takes the `Evidence` and returns an `Assessment`, and is named for what is true if it is met. Where several
requirements need checks that differ in a detail, a function takes that detail and returns the check.
"""
