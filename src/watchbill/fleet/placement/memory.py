"""The memory that a model needs under llama.cpp."""

import msgspec

_FIXED_OVERHEAD = 70_000_000
_OVERHEAD_OF_WEIGHTS = 0.1
"""Both are fitted to small models on a CPU. docs/placement.md has the measurements."""


class Shape(msgspec.Struct, frozen=True):
    weights_bytes: int
    kv_bytes_per_token: int
    trained_context: int | None
    active_share: float = 1
    """How much of the weights each token reads. Below 1 for a mixture of experts."""

    def window(self, limit: int) -> int:
        return min(self.trained_context or limit, limit)

    def memory(self, cache_tokens: int) -> int:
        overhead = _FIXED_OVERHEAD + int(self.weights_bytes * _OVERHEAD_OF_WEIGHTS)
        return self.weights_bytes + self.kv_bytes_per_token * cache_tokens + overhead

    def slots(self, window: int, most: int, room: int) -> int:
        """How many requests to serve at once. Each has a whole window, and only the first is worth making room for."""
        return next((slots for slots in range(most, 1, -1) if self.memory(window * slots) <= room), 1)
