from evenmatch.report.sections.findings import findings_section  # noqa: F401, E402  # moved
