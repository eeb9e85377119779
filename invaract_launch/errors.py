"""The ways a launch can be stopped, and their exit codes."""

REFUSED = 80
NOT_CHECKED = 81
BAD_CONFIGURATION = 82
BAD_ROWS = 83


class ContractViolation(Exception):
    """The pipeline breaks its contract."""


class CheckNotRun(Exception):
    """The check could not be made, so the pipeline was not run."""


class ConfigurationError(CheckNotRun):
    """A setting, or a file that a setting names, is wrong. The message lists every problem, one to a line."""
