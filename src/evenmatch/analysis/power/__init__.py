"""What a study could have detected, and what would settle its verdicts."""
