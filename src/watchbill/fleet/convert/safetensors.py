"""Reading safetensors files a few rows at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# NumPy has no BF16, so those values are read as integers: they are the upper halves of float32 values.
_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


class _Entry(msgspec.Struct):
    dtype: Literal["F32", "F16", "BF16"]
    shape: tuple[int, ...]
    data_offsets: tuple[int, int]


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    dtype: str
    path: Path
    offset: int

    @property
    def stored_bytes(self) -> int:
        return math.prod(self.shape) * np.dtype(_STORED_AS[self.dtype]).itemsize

    def slices(self, rows: int) -> Iterator[Floats]:
        """The values as float32, so many rows at a time. A vector is one row."""
        width = self.shape[-1]
        height = math.prod(self.shape) // width
        with self.path.open("rb") as file:
            file.seek(self.offset)
            for first in range(0, height, rows):
                count = min(rows, height - first)
                values = np.fromfile(file, _STORED_AS[self.dtype], count * width).reshape(count, width)
                if self.dtype == "BF16":
                    yield (values.astype(np.uint32) << 16).view(np.float32)
                else:
                    yield values.astype(np.float32)


def read_tensors(path: Path) -> list[Tensor]:
    """What the file holds, from its header alone. Raises `ValueError` for other files and other number types."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length > path.stat().st_size:
            raise ValueError(f"{path.name} is not a safetensors file")
        header = msgspec.json.decode(file.read(length), type=dict[str, Any])
    header.pop("__metadata__", None)
    return [
        Tensor(name, entry.shape, entry.dtype, path, 8 + length + entry.data_offsets[0])
        for name, entry in msgspec.convert(header, dict[str, _Entry]).items()
    ]
