"""Check an Apache Beam Python pipeline against a data contract before any runner gets it."""

from invaract_launch.errors import CheckNotRun, ContractViolation

__version__ = "0.1.0"
__all__ = ["CheckNotRun", "ContractViolation"]
