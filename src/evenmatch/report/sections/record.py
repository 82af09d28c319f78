from evenmatch.report.sections.audit_trail import signature_section  # noqa: F401, E402  # moved
from evenmatch.report.sections.methods import methods_section  # noqa: F401, E402  # moved
