from evenmatch.report.sections.advice import advice_section  # noqa: F401, E402  # moved
