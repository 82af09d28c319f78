from evenmatch.report.sections.methods import methods_section  # noqa: F401, E402  # moved
