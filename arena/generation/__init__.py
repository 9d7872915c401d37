"""Where tasks come from: a seed or a file, and the gates that each must pass."""
