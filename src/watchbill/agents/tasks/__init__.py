"""Tasks: turns that nobody waits for, run now, later or on a schedule."""
