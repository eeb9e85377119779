"""What was asked for: the command line, the environment and the platform file."""
