"""What can go wrong. Each module is a theme, and each function in it one kind of fault."""
