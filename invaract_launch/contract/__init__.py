"""Contracts, and the other files that a platform writes: their models and readers."""
