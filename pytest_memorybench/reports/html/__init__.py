"""Runs as one self-contained HTML page. Python works out every number; the scripts in `assets/` only draw."""
