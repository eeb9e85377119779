"""Pure functions from a plan and a contract to findings."""
