"""What is published from runs: tables for papers, and a static leaderboard."""
