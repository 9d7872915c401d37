"""HTTP and MCP, for whatever serves them. It knows nothing of episodes."""
