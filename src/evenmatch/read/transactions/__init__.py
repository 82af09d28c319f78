"""Logs of enrolments and acquisitions."""
