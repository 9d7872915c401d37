"""The job `tickets`."""
