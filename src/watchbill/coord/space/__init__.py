"""Spaces, presence, notifications and mentions, on files or over HTTP."""
