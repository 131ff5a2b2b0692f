"""Reading safetensors files a few rows at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# NumPy has no BF16, so those values are read as integers: they are the upper halves of float32 values.
_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_LARGEST_HEADER = 100_000_000  # The format's own limit.

_Size = Annotated[int, msgspec.Meta(gt=0)]


class _Entry(msgspec.Struct):
    dtype: Literal["F32", "F16", "BF16"]
    shape: Annotated[tuple[_Size, ...], msgspec.Meta(min_length=1, max_length=2)]
    data_offsets: tuple[Annotated[int, msgspec.Meta(ge=0)], _Size]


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
    size = path.stat().st_size
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length > min(size, _LARGEST_HEADER):
            raise ValueError(f"{path.name} is not a safetensors file")
        header = msgspec.json.decode(file.read(length), type=dict[str, Any])
    header.pop("__metadata__", None)
    tensors = []
    for name, entry in msgspec.convert(header, dict[str, _Entry]).items():
        start, end = (8 + length + offset for offset in entry.data_offsets)
        tensors.append(Tensor(name, entry.shape, entry.dtype, path, start))
        if end > size or end - start != tensors[-1].stored_bytes:
            raise ValueError(f"{path.name} does not hold the tensor {name!r} that it lists")
    return tensors
