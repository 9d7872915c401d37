"""The job `repair`."""
