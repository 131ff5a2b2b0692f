"""From a session's events to its verdict: `fold.Fold` takes the events, and `records` holds what comes out.

Nothing here reads the disk or calls a model. A verdict depends on the transcript alone.
"""

RULES_VERSION = 6
"""Raise it with any change to a rule or to the fold's state: stored sessions are then graded again."""
