"""Agents. They see observations and nothing else: of the arena they import only its protocol and errors."""
