import errno
import os
import resource
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from watchbill.base.errors import MachineError
from watchbill.base.files import replacing, write_atomic

KILLED_HALF_WAY = """
import os, pathlib, sys
from watchbill.base.files import replacing
with replacing(pathlib.Path(sys.argv[1])) as file:
    file.write(b"half")
    file.flush()
    os.kill(os.getpid(), 9)
"""


def test_a_killed_write_changes_nothing_and_the_next_clears_its_draft(tmp_path):
    write_atomic(tmp_path / "kept", b"old")
    for _ in range(3):
        killed = subprocess.run([sys.executable, "-c", KILLED_HALF_WAY, tmp_path / "kept"])
        assert killed.returncode == -signal.SIGKILL
    assert len(os.listdir(tmp_path)) == 2
    write_atomic(tmp_path / "other", b"new")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"kept": b"old", "other": b"new"}


def test_writers_in_one_folder_neither_wait_nor_mix(tmp_path):
    def write(name):
        for number in range(100):
            write_atomic(tmp_path / name, content := f"{name}{number}".encode() * 100)
            assert (tmp_path / name).read_bytes() == content

    with replacing(tmp_path / "slow") as slow, ThreadPoolExecutor(6) as pool:
        slow.write(b"whole")
        list(pool.map(write, "abcdef"))
    assert sorted(os.listdir(tmp_path)) == [*"abcdef", "slow"]
    assert (tmp_path / "slow").read_bytes() == b"whole"


def test_a_link_in_a_drafts_place_is_not_followed(tmp_path):
    with replacing(tmp_path / "first"):
        (draft,) = tmp_path.iterdir()
    draft.symlink_to(tmp_path / "first")
    write_atomic(tmp_path / "second", b"new")
    assert (tmp_path / "first").read_bytes() == b""


def test_a_file_keeps_its_mode(tmp_path):
    write_atomic(tmp_path / "key", b"one", mode=0o600)
    write_atomic(tmp_path / "key", b"two")
    assert stat.S_IMODE((tmp_path / "key").stat().st_mode) == 0o600


@pytest.mark.parametrize("size", [2000, 200_000])
def test_a_write_with_no_room_names_the_file_and_keeps_it(tmp_path, size):
    write_atomic(tmp_path / "kept", b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError) as raised:
            write_atomic(tmp_path / "kept", bytes(size))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert MachineError.of(raised.value).cause == f"{tmp_path / 'kept'}: {os.strerror(errno.EFBIG)}."
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"kept": b"old"}
