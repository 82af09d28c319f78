"""The ways in which one system's 1:1 trials can be read, so that each reading can take the cheapest that serves it.

A `Source` is an input that can be read again and again, in batches. A batch is either `Trials`, with a row for each
trial, or a `Block`, which is a matrix of non-mated scores. Where the input is embeddings and not a table of scores, the
scores are computed each time that the source is read.
"""

from dataclasses import dataclass, replace

from evenmatch.read.trials.model import Block, Source, Trials
from evenmatch.tally.runner import Runner


@dataclass(frozen=True)
class TrialSources:
    """All of a system's trials, and the shortcuts to them that exist."""

    trials: Source[Trials | Block]
    mated: Source[Trials] | None = None
    """For embeddings, the mated trials alone, which cost far less to score than all the pairs. None for a table."""
    unscored: Source[Trials | Block] | None = None
    """For embeddings, the trials without scores, which need no matrix product."""
    held: Source[Trials | Block] | None = None
    """For a small table, all the trials, already read into memory. None until `holding` has read them."""

    def holding(self, runner: Runner, rows: int) -> "TrialSources":
        """Return these sources with `held` filled in, if the trials are a table of at most `rows` rows.

        The `runner` reads the table now. A larger table, embeddings, and any input on a cluster are left as they are.
        """
        is_embeddings = self.mated is not None
        if is_embeddings:
            return self  # Scores of embeddings are cheaper to compute again than to hold.
        source = runner.read_into_memory(self.trials, rows)
        if source is self.trials:
            return self
        return replace(self, held=source)
