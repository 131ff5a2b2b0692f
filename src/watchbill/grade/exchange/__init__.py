"""Sessions leaving this machine, and arriving from another. An export goes select, redact, preview, approve."""
