"""Getting the hook into a Python however it is started. Standard library only."""
