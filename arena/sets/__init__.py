"""The frozen public task sets, their stored baselines, and their fresh twins."""
