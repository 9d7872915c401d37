"""The Inspect AI interface."""
