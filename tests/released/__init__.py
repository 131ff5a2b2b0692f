"""What each release stored, kept so that every later one is tested on it."""

from pathlib import Path

SAMPLES = sorted(Path(__file__).parent.glob("*.tar.xz"))
