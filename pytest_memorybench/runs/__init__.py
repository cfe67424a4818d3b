"""Import paths that copied suites rely on."""
