"""`watchbill space`. Importing each module adds its commands to the group."""

from watchbill.cli.space import mail, presence, rooms, serve
from watchbill.cli.space.group import space

__all__ = ["mail", "presence", "rooms", "serve", "space"]
