"""A file per `memorybench` command."""
