"""The launcher's process: commands, settings, the job's process and the answers to its hook."""
