from evenmatch.report.sentences.advice import advice_paragraph as advice  # noqa: F401, E402  # moved
from evenmatch.report.sentences.criteria import conformance_sentence  # noqa: F401, E402  # moved
from evenmatch.report.sentences.criteria import rule_words  # noqa: F401, E402  # moved
