"""1:N systems, which search a gallery for each probe and return a list of candidates."""
