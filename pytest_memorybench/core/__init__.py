"""The domain's types."""
