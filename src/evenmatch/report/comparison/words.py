from evenmatch.report.sentences.audit import audit_headline  # noqa: F401, E402  # moved
