"""Files, text, dates, secrets, git and retries. Nothing here knows of benchmarks."""
