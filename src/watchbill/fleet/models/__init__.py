"""Weights on this machine: which to fetch, fetching them, and what is here."""
