"""Internal: logs of enrolments, acquisitions and liveness checks."""
