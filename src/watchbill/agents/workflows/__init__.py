"""Workflows: steps in YAML, run one at a time, each as a task."""
