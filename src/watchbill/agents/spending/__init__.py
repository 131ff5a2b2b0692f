"""Budgets: what has been spent, the caps on it, and the check before each model call."""
