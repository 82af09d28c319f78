"""Tables of published rates."""
