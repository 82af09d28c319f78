"""Internal: trials and searches that are made from embeddings, the vectors that a model gives for samples."""
