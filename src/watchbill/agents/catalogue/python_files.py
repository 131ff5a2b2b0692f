"""Running the Python files of the config folder. No other folder's are ever run."""

import runpy
import traceback
from pathlib import Path
from typing import Any

from watchbill.base.errors import WatchbillError


def run_python(path: Path) -> dict[str, Any]:
    """The file's globals. Whatever it raises becomes an error that names its line."""
    try:
        return runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise WatchbillError(f"{path}:{line}: {type(error).__name__}: {error}", "Mend that file.") from error
