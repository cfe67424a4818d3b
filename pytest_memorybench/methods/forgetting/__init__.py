"""Eviction policies, and a store of turns that is too small for its history."""
