"""What the adapters of systems in another process share: HTTP, MCP, waiting, paging and splitting."""
