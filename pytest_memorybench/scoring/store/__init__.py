"""Examining all that a memory holds, in a run and in `audit-store` alike."""
