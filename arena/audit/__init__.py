"""Second looks at a stored run."""
