"""Describe the inputs and outputs that HTTP, the command line and MCP share, as marshmallow schemas."""
