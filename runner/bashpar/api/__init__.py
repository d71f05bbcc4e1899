"""The HTTP API and MCP: parse, call, render."""
