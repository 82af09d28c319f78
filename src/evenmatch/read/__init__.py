"""Internal: files, frames and embeddings to clean batches, the subject table and the ledger."""
