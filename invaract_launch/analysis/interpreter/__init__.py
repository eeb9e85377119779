"""Runs a function's syntax tree over abstract values."""
