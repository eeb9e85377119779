"""Runs a job's own functions on sample rows, in a fenced fork."""
