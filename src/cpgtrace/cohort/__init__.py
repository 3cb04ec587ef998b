"""Methylation matrices and their samples: the readers and the store."""
