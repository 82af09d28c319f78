from evenmatch.report.sections.sweep import sweep_section as tradeoff_section  # noqa: F401, E402  # moved
