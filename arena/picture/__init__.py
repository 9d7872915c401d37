"""A network as a picture: `placement` finds room for each node, and `figure` draws it."""
