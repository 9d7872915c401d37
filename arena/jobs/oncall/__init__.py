"""On call for a network as it is run: several faults, hazards, and an operator's evidence."""
