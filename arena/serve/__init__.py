"""Interfaces to `Episode` for callers: A2A, MCP, Inspect AI, OpenEnv, Gymnasium and the terminal."""
