"""A healthy network and its intent, as inert data."""
