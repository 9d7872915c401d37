"""Interfaces to `Episode` for programs that call the arena: A2A, MCP and Gymnasium."""
