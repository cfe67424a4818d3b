"""`memorybench audit-store`: reading the export of a store in use, and examining each user's memories."""
