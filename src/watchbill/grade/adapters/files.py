"""The bytes of a transcript, in pieces of bounded size."""

import os
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

MAX_RECORD_MIB = 256
"""For a line, and for a transcript that is a single JSON document. The longest line seen in a real one had 2 MiB."""
TOO_LONG = b"(too long)"
"""Stands for the start of a line that is over the limit."""

_BLOCK_BYTES = 2**18


def whole(path: str | Path) -> bytes:
    if os.path.getsize(path) > MAX_RECORD_MIB * 2**20:
        raise OSError(0, f"it is over {MAX_RECORD_MIB} MiB")
    return Path(path).read_bytes()


def blocks(path: str, offset: int = 0) -> Iterator[bytes]:
    """Between blocks the file is shut, since a session can have thousands of subagents that are read side by side."""
    if path.endswith(".zst"):
        yield from _unpacked(path, offset)
        return
    while True:
        with open(path, "rb", buffering=0) as file:
            block = os.pread(file.fileno(), _BLOCK_BYTES, offset)
        if not block:
            return
        offset += len(block)
        yield block


def line_batches(path: str, offset: int = 0) -> Iterator[tuple[list[bytes], int]]:
    """Lines, and the offset after them. A last line that has no end comes in a batch of its own."""
    unended: list[bytes] = []
    end = offset
    for block in blocks(path, offset):
        lines = BytesIO(block).readlines()  # Several times faster than `split`.
        rest = b"" if block.endswith(b"\n") else lines.pop()
        offset += len(block)
        if lines:
            lines[0] = b"".join([*unended, lines[0]])
            unended, end = [], offset - len(rest)
            yield lines, end
        unended.append(rest)
        if offset - end > MAX_RECORD_MIB * 2**20:
            unended = [TOO_LONG]
    if offset > end:
        yield [b"".join(unended)], offset


def lines_of(path: str) -> Iterator[bytes]:
    return (line for lines, _ in line_batches(path) for line in lines)


def _unpacked(path: str, offset: int) -> Iterator[bytes]:
    """Codex compresses the transcripts of idle sessions."""
    import zstandard

    try:
        with zstandard.open(path) as file:
            file.seek(offset)
            while block := file.read(_BLOCK_BYTES):
                yield block
    except zstandard.ZstdError as error:
        raise OSError(0, f"broken zstd data ({error})") from error
