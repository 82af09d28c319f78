from evenmatch.report.sections.conformance import conformance_section as conformance_section  # noqa: F401, E402  # moved
from evenmatch.report.sections.criteria import criteria_section as criteria_section  # noqa: F401, E402  # moved
