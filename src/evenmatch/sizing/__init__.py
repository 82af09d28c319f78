"""Internal: sizing a study before it is run, for `evenmatch size`.

`question.py` checks the arguments, `pilot.py` fills in some of them from an earlier study, `answer.py` works out the
size with `evenmatch.stats.power`, and `sentences.py` puts it in words.
"""
