"""Internal: pure functions of numbers. No input or output."""
