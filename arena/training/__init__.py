"""Episodes for a trainer."""
