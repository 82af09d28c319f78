"""The ways in which one system's 1:1 trials can be read, so that each pass can take the cheapest that serves it."""

from dataclasses import dataclass, replace

from evenmatch.read.trials.model import Block, Source, Trials
from evenmatch.tally.runner import Runner


@dataclass(frozen=True)
class TrialSources:
    """All of a system's trials, and the shortcuts to them that exist."""

    trials: Source[Trials | Block]
    mated: Source[Trials] | None = None
    """For embeddings, the mated trials alone, which cost far less to score than all the pairs."""
    unscored: Source[Trials | Block] | None = None
    """For embeddings, the trials without scores, which need no matrix product."""
    held: Source[Trials | Block] | None = None
    """For a small table, all the trials in memory."""

    def holding(self, runner: Runner, rows: int) -> "TrialSources":
        """Return these sources, with `held` read now if the trials are a table of at most `rows` rows."""
        if self.mated:
            return self  # Scores of embeddings are cheaper to compute again than to hold.
        held = runner.held(self.trials, rows)
        if held is self.trials:
            return self
        return replace(self, held=held)
