"""The job `check`."""
