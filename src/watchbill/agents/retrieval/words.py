"""Text as the full-text index should see it."""

import re
import unicodedata

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han put no space between words.
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s\0-/:-@\[-`{{-\x7f{_UNSPACED}]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ACCENT = re.compile("[\u0300-\u036f]")


def split_words(text: str) -> list[str]:
    """Words without accents. PostgreSQL would keep `os.path.join` and `parseInvoice` whole, and so miss their parts."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    words = _WORD.findall(text)
    return words + [part for word in words if not word.islower() and _HUMP.search(word) for part in _HUMP.split(word)]
