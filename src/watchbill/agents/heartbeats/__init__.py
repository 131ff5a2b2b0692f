"""Heartbeats: a prompt that a channel's bot gets at intervals, and answers only if it has something to say."""
