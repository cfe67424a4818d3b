"""Loopback stand-ins for hosted services. Each follows its service's documented contract, and adds no rule to it."""
