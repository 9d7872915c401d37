"""From evidence to verdicts, statistics and the plot. Nothing here touches a network."""
