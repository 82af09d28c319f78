from evenmatch.report.sections.monitoring import trend_pictures  # noqa: F401, E402  # moved
