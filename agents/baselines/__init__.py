"""Built-in agents that make no diagnosis."""
