from evenmatch.report.sentences.criteria import conformance_sentence  # noqa: F401  # moved
