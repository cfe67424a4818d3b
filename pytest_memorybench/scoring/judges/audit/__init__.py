"""Measuring a judge on answers whose truth is known."""
