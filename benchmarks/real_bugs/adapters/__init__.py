"""A provider for each system: one store for all users, the same for both releases, and no model."""
