"""Internal: synthetic studies, whose true error rates are known exactly.

`study.py` writes a whole study. Each kind of study has a module, with a function that simulates one system.
docs/simulate.md gives the models.
"""
