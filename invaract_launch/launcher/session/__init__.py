"""Answers the job's hook, and decides how the launch ends."""
