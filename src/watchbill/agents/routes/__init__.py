"""The agent server's HTTP routes."""
