"""The report's pictures, drawn from plain numbers."""
