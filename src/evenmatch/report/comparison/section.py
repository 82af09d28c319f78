from evenmatch.report.sections.comparison import leading_front  # noqa: F401, E402  # moved
