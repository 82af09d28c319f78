"""1:1 systems, which compare a probe with one reference. Importing these modules loads the compiled counting loops."""
