"""The default gate on good and bad releases of real systems."""
