"""The ways to read a 1:1 system's trials."""

from dataclasses import dataclass, replace

from evenmatch.read.trials.model import Block, Source, Trials
from evenmatch.tally.runner import Runner


@dataclass(frozen=True)
class Sources:
    trials: Source[Trials | Block]
    mated: Source[Trials] | None = None
    """Where trials are computed: the mated ones alone, which cost far less than all."""
    unscored: Source[Trials | Block] | None = None
    """There too: all the trials without their scores."""
    held: Source[Trials | Block] | None = None
    """All the trials in memory."""

    def holding(self, runner: Runner, rows: int) -> "Sources":
        """With a small table read now, once. Blocks are cheaper to compute again than to hold."""
        held = self.trials if self.mated else runner.held(self.trials, rows)
        return self if held is self.trials else replace(self, held=held)
