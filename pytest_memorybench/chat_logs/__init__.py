"""Turning a product's chat logs into a dataset for the suite `custom`."""
