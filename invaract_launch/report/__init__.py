"""What a launch tells people and programs. All of it is computed from plans and verdicts."""
