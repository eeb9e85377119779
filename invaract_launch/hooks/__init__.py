"""The job's side: the patches on Beam, and the reading of a live pipeline. Standard library and Beam only."""
