"""Internal: what a plan may say, as immutable pydantic classes.

Each class is a table of the plan file, and each field is a key. The docstrings of the classes and their fields are
the user's reference and the descriptions of the JSON Schema. A number in brackets, such as (6.3), is a clause of
ISO/IEC 19795-10.

A validator raises `ValueError` with a message that starts in lower case. `problems.py` puts the key in front of it.
"""
