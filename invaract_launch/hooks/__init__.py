"""The patches on Beam and Python, in the job's process."""
