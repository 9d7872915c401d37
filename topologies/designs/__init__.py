"""The types of network."""
