"""The parts of a random site, which the designs share."""
