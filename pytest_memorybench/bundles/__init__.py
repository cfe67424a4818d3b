"""A run as it is published: packing it, reading it, and recomputing its scores."""
