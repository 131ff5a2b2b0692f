"""Whether there is a loop to close. Each part also runs with the other three removed."""

from importlib.util import find_spec

_PARTS = ("agents", "coord", "fleet", "grade")


def has_parts(*parts: str) -> bool:
    """Without names, all four."""
    return all(find_spec(f"watchbill.{part}") for part in parts or _PARTS)
