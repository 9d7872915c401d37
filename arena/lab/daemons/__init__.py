"""The daemons that nodes run."""
