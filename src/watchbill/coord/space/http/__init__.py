"""Seedrop's HTTP protocol: one table of routes, its server and its client."""
