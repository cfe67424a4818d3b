"""A file per dataset format, and what they share: download, sampling, generation."""
