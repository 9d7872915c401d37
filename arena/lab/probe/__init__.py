"""Tries flows and links with real packets."""
