from evenmatch.findings.advice import ThresholdAdvice as Advice  # noqa: F401, E402  # moved
from evenmatch.findings.advice import find_advice as advice  # noqa: F401, E402  # moved
from evenmatch.findings.criteria import AcceptanceRule as Rule  # noqa: F401, E402  # moved
