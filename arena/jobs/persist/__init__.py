"""The job `persist`."""
