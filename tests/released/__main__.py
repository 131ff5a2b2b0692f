"""Write this release's sample of stored data: `python -m tests.released`. A released sample is never written again."""

import tarfile
import tempfile
from pathlib import Path

import pytest

from tests.conftest import isolate, move_home
from tests.released.files import coord_samples, grade_samples
from tests.released.used_home import used_home_samples
from watchbill import __version__

with (
    tempfile.TemporaryDirectory(prefix="sample-") as scratch,
    pytest.MonkeyPatch.context() as patch,
    tarfile.open(Path(__file__).with_name(f"{__version__}.tar.xz"), "x:xz") as archive,
):
    isolate(patch)
    for write in grade_samples, coord_samples, used_home_samples:
        (home := Path(scratch, write.__name__)).mkdir()
        move_home(patch, home)
        for name in write(home):
            archive.add(home / name, name)
