"""What the adapters of systems in another process share: HTTP, MCP, errors, waiting, paging and splitting."""
