"""Durable jobs, and the worker that runs them.

Our own tables hold the state of all unattended work. A job is only a kind and an id, "look at this task", and its
handler does whatever that row still calls for. So a job may run twice, or in a later release, and no harm is done.
SQL adds one with `enqueue(kind, subject, lane)`, or `enqueue(kind, subject, NULL, due)` for a timer.
"""
