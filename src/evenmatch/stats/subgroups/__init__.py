"""The search for a badly served combination of attributes, such as women over 60 who wear glasses.

`candidates` lists the subgroups to look at, and `scan` scores them and tests the best.
"""
