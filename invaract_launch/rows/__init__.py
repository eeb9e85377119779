"""Checks on the rows what reading could not prove, and holds the commit until they pass."""
