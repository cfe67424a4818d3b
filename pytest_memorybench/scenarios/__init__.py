"""Tests that tell a memory a few things, and check what it recalls."""
