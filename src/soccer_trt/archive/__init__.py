"""Resumable detection over many files, on the workers of one machine or of a Ray cluster."""
