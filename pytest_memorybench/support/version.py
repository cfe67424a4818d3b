"""The package's version, apart from its `__init__`, which no module inside it imports."""

VERSION = "0.2.0"
