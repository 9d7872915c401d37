"""The arena as an A2A evaluator."""
