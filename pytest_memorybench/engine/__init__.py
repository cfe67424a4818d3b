"""Measuring: a plan, the loop over a history's steps, the pool for answers, and the events that they emit."""
