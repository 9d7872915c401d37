"""The job `chain`."""
