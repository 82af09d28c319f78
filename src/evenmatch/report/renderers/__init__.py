"""Internal: the document model in each output format."""
