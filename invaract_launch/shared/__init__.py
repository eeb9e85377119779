"""What the job's side and the launcher's side both use. Standard library only."""
