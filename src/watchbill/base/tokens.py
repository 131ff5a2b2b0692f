"""Token counts, in four buckets that never overlap."""

import msgspec


class Tokens(msgspec.Struct, gc=False):
    """`input` leaves out cached tokens, and `output` includes reasoning. `total` is always their sum."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    total: int = 0

    def __post_init__(self) -> None:
        self.total = self.input + self.output + self.cache_read + self.cache_write

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(
            self.input + other.input,
            self.output + other.output,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
        )
