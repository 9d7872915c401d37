"""The walls around a lab, and around each command in it."""
