"""Turns: their rows and log, the tool loop that plays one, and the keeper of all that a process owns."""
