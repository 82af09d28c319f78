"""The checks that the table of requirements calls, by clause."""
