"""Run, coordinate and grade AI agents on your own machines.

The Python API is in the four parts (`agents`, `coord`, `fleet`, `grade`) and in `loop`, which joins them.
"""

__version__ = "0.1.0"
