"""Putting the plan's labels in place of its names, once, for everything that people read.

A *name* is what the plan's keys, the data and results.json call a system, a variable, a condition or a group. A *label*
is what reports call it. `names` says which label each name has, and `tables` makes a copy of a result in which the
tables and the plan hold labels throughout. A report is built from that copy, so no sentence has to look a label up.
"""
