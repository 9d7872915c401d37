"""The interface for a person at a terminal."""
