"""Keeps a check from changing anything, and a job that will be refused from clearing its output first."""
