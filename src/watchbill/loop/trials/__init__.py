"""Trials: the user's own tasks, each with its check, on each of several models."""
