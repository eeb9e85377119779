"""Reads a live Beam graph: its steps, their functions, its connectors and its files' own schemas."""
