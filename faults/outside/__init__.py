"""Faults that are in no configuration of ours: in a cable, or at a provider. They are worked round."""
