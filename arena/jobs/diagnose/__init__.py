"""The job `diagnose`."""
