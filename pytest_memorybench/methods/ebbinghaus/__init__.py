"""Memories that fade unless they are used, after the design of YourMemory (sachitrafa/YourMemory)."""

from pytest_memorybench.methods.ebbinghaus.method import Ebbinghaus

__all__ = ["Ebbinghaus"]
