"""Handoffs: `notes` keeps what was said while a session is scanned, and `briefs` joins that to the evidence."""
