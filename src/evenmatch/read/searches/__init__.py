"""Internal: the gallery, the searches and the candidate lists of a 1:N system."""
