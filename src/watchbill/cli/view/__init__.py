"""`watchbill view`. Importing each module adds its commands to the group."""

from watchbill.cli.view import leases, orientation, runs, tasks
from watchbill.cli.view.group import view

__all__ = ["leases", "orientation", "runs", "tasks", "view"]
