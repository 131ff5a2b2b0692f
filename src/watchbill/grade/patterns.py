"""Regular expressions that cost nothing until they are used.

The grader has hundreds, and a hook or a rescan needs a few dozen: compiling them all would outlast its work.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, cast


class _Deferred:
    def __init__(self, source: str, spell: Callable[[str], str]) -> None:
        self._source, self._spell = source, spell

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(re.compile(self._spell(self._source), re.MULTILINE), name)
        setattr(self, name, value)  # the next call goes straight to the compiled pattern
        return value


@lru_cache(maxsize=1024)
def words(listed: str) -> frozenset[str]:
    """Where whole words are all that a pattern would match, a set of them is quicker still."""
    return frozenset(listed.split())


def lazy(*alternatives: str, spell: Callable[[str], str] = str) -> re.Pattern[str]:
    """Matches any of the alternatives, with `^` and `$` at every line. Call its methods: `re`'s functions refuse it.

    `spell` turns a notation of the caller's into a regular expression.
    """
    return cast(re.Pattern[str], _Deferred("|".join(alternatives), spell))
