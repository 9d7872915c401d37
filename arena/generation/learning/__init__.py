"""Boots a user's lab, and takes what it does for its plan and its intent."""
