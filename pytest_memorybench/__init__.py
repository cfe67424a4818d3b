"""The quality of an AI agent's memory, as a test."""

from pytest_memorybench.core.errors import Unavailable
from pytest_memorybench.core.types import Memory, Query, Session, Turn

__version__ = "0.1.0"
__all__ = ["Memory", "Query", "Session", "Turn", "Unavailable"]
