"""Taking secrets and personal details out of text, before it is stored or leaves the machine."""

import math
import re
from collections import Counter
from collections.abc import Callable, Container
from functools import cache
from typing import Any, Literal, NamedTuple

from watchbill.base.text import strip_escapes

_LONG_WORD, _BASE64 = b"a" * 15, b"a" * 24
"""No key is shorter, with a known prefix and without."""
_IN_KEY, _IN_BASE64 = (
    bytes(ord("a" if chr(code).isalnum() or chr(code) in others else " ") for code in range(256))
    for others in ("_.-?", "+/")
)
"""Tables that turn a run of such characters into a run of `a`, which is found far faster than by a pattern."""
_SECRET_WORDS = ("passw", "passphrase", "_pass", "_pwd", "secret", "token", "credential", "key", "cookie")
_SECRET_NAME = (
    r"(?i:passw(?:or)?d|passphrase|_pass|_pwd|secret|token|credentials?|cookie"
    r"|(?:api|access|secret|private|encryption|signing|master|license|account|auth|app|ssh)[_-]?key(?:_base)?)|_KEY"
)
_NO_SECRET = (
    r"\[REDACTED|[$<{(\[=:]|(?i:true|false|null|none|nil|undefined|str|string|int|bool|bytes|await|new)(?![\w-])"
)
"""Values that are a placeholder, a variable, a type or code."""


class _Rule(NamedTuple):
    hints: tuple[str, ...]
    """One of these is in the lower-cased text if the pattern can match. Most text then meets no pattern at all."""
    pattern: str
    replacement: str | Callable[[re.Match[str]], str]
    shape: Literal["any", "long word", "base64", "assignment"] = "any"
    """What else the text must have. Prose has neither, which spares it half the hints and the slowest patterns."""


def _if_random(match: re.Match[str]) -> str:
    """Keys mix cases and digits evenly; names, paths and hashes do not."""
    text = match[0]
    if text in (text.lower(), text.upper()) or not any(map(str.isdigit, text)):
        return text
    entropy = -sum(count / len(text) * math.log2(count / len(text)) for count in Counter(text).values())
    in_words = sum(map(len, re.findall(r"[a-z]{4,}", text)))
    temporary = "".join(re.findall(r"^(?:/private)?/(?:var/folders|tmp)/", text))  # Such a path must still read as one.
    label = f"{temporary}[REDACTED_HIGH_ENTROPY_SECRET]"
    return label if entropy >= 4.3 and in_words < 0.45 * len(text) else text


def _prefixed(label: str, prefixes: str, rest: str) -> _Rule:
    names = prefixes.split()
    pattern = rf"\b(?:{'|'.join(map(re.escape, names))}){rest}"
    return _Rule(tuple(map(str.lower, names)), pattern, f"[REDACTED_{label}]", "long word")


_RULES = (
    _Rule(
        ("private key",),
        r"(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----|\Z)",
        "[REDACTED_PRIVATE_KEY]",
    ),
    _prefixed("JWT", "eyJ", r"[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"),
    _prefixed("API_KEY", "sk- sk_live_ sk_test_ rk_live_ gsk_ xai- whsec_ AIza SG. ya29.", r"[\w.-]{19,}\w"),
    _prefixed("GITHUB_TOKEN", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"\w{20,}"),
    _prefixed("TOKEN", "glpat- xoxb- xoxp- xoxa- xoxs- xapp- pypi-AgE", r"[\w-]{10,}"),
    _prefixed("TOKEN", "npm_ hf_ dop_v1_ shpat_", r"[A-Za-z0-9]{30,}"),
    _prefixed("AWS_ACCESS_KEY", "AKIA ASIA", r"[A-Z0-9]{16}\b"),
    _Rule(("hooks",), r"(hooks\.slack\.com/services/|discord\.com/api/webhooks/)[\w/-]+", r"\1[REDACTED_TOKEN]"),
    _Rule(("authorization",), r"(?i)(authorization\W{1,5}(?:bearer|basic|token) +)[\w.~+/=-]+", r"\1[REDACTED_TOKEN]"),
    _Rule(("bearer ",), r"(?i)(bearer +)[\w.~+/=-]{20,}", r"\1[REDACTED_TOKEN]"),
    _Rule(("://",), r"://(?:[^\s/:@]*:[^\s/]+|[\w-]{20,})@", "://[REDACTED_CREDENTIALS]@"),
    _Rule(("curl",), r"((?:\s-u|--user)[ =][\"']?)[^\s:\"']+:[^\s\"']+", r"\1[REDACTED_CREDENTIALS]"),
    _Rule(("mysql",), r"(mysql\w*\s[^\n|;&]{0,200}?(?<=\s)-p)[^\s\[]\S*", r"\1[REDACTED_SECRET]"),
    _Rule(
        _SECRET_WORDS,
        rf"((?:{_SECRET_NAME})(?:\\?[\"'])?[ \t]*(?::=|=>|[=:])[ \t]*(\\?[\"']))(?!{_NO_SECRET})(?:(?!\2).)+",
        r"\1[REDACTED_SECRET]",
        "assignment",
    ),
    _Rule(
        _SECRET_WORDS,
        rf"((?:{_SECRET_NAME})(?:=|[ \t]+=[ \t]+|:[ \t]+)|--(?:password|token|secret|api-key)[ \t]+[\"']?(?!-))"
        rf"(?!{_NO_SECRET}|\\?[\"']|[\w.]+[(\[])[^\s\"'&]+(?<![;)])",
        r"\1[REDACTED_SECRET]",
        "assignment",
    ),
    _Rule(
        ("/home/", "/users/", "\\users\\", "/root/"),
        r"(?:(?<![\w.~-])|(?<=\\n))(?:/(?:home|Users)/[\w.@-]+|/root(?=/)|[A-Za-z]:[\\/]+Users[\\/]+[\w.@-]+)",
        "~",
    ),
    _Rule(("-users-", "-home-"), r"(?<=[/-])-(?:Users|home)-[^\W_]+", "~"),  # A home path, as a folder's name.
    _Rule(("@",), r"(?<![\w.+-])(?!git@)[\w.+-]++@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}\b", "[REDACTED_EMAIL]"),
    _Rule(
        ("10.", "172.", "192.168."),
        r"(?<![\w.])(?:10\.\d{1,3}|172\.(?:1[6-9]|2\d|3[01])|192\.168)\.\d{1,3}\.\d{1,3}(?!\.?\w)",
        "[REDACTED_IP]",
    ),
    _Rule(("",), r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{24,}={0,2}", _if_random, "base64"),
)


def redact(text: str) -> str:
    """Replace keys, tokens, passwords, e-mail and private addresses with labels, and home folders with `~`."""
    if "\x1b" in text:  # A colour code in or before a secret would hide it from its pattern.
        text = strip_escapes(text)
    lowered, narrow = text.lower(), text.encode("ascii", "replace")
    long_word, base64 = _LONG_WORD in narrow.translate(_IN_KEY), _BASE64 in narrow.translate(_IN_BASE64)
    tried = None
    for hint, rule in _hints_for(long_word, base64, "=" in text or ":" in text or "--" in text):
        if hint in lowered and rule is not tried:
            text, tried = _compiled(rule.pattern).sub(rule.replacement, text), rule
    return text


def secret_kinds(text: str) -> list[str]:
    """The kinds of credential that the text seems to hold, such as `api_key`. Mere randomness does not count."""
    labels = re.compile(r"\[REDACTED_(?!EMAIL|IP|HIGH_ENTROPY)(\w+)\]")
    return [label.lower() for label in Counter(labels.findall(redact(text))) - Counter(labels.findall(text))]


def redact_json(value: Any, keep: Container[str] = ()) -> Any:
    """`redact`, for every string in a JSON value but those under the keys to `keep`."""
    once = cache(redact)  # Half the strings of an assessment are repeats.

    def walk(item: Any) -> Any:
        if isinstance(item, str):
            return once(item)
        if isinstance(item, dict):
            return {key: inner if key in keep else walk(inner) for key, inner in item.items()}
        return list(map(walk, item)) if isinstance(item, list) else item

    return walk(value)


@cache
def _hints_for(long_word: bool, base64: bool, assignment: bool) -> list[tuple[str, _Rule]]:
    has = {"any": True, "long word": long_word, "base64": base64, "assignment": assignment}
    return [(hint, rule) for rule in _RULES if has[rule.shape] for hint in rule.hints]


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)
