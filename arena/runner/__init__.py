"""The life of an episode: where its task comes from, who plays it, and how it is recorded."""
