"""How far a rate can be trusted."""

import math

_Z_95 = 1.959964


def wilson(successes: int, n: int) -> tuple[float, float]:
    """The 95% interval. Unlike the usual one, it stays honest for a small n and for rates near 0 or 1."""
    middle = successes + _Z_95**2 / 2
    margin = _Z_95 * math.sqrt(successes * (n - successes) / n + _Z_95**2 / 4)
    return round(abs(middle - margin) / (n + _Z_95**2), 4), round((middle + margin) / (n + _Z_95**2), 4)
