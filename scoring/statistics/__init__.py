"""From many records to rates and intervals."""
