"""The use cases for the command line, the hook and MCP: run in this process, or asked of a service."""
