"""1:N searches."""
