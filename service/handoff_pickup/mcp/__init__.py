"""The MCP adapter: read-only tools for a coding agent. Only `server` needs the `mcp` SDK."""
