"""The job `change`."""
