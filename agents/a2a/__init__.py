"""`a2a:URL`: an agent behind another program's A2A server."""
