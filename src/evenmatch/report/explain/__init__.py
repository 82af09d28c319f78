"""The sections that explain a gap. Their figures are neighbours of the standard's measures, and stand apart."""
