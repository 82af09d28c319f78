"""The search for a badly served combination of attributes."""
