"""One run: its settings, its providers, ingest, search and answer, and its folder."""
