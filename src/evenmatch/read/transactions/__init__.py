"""Internal: logs of enrolments, acquisitions, liveness checks and verifications."""
