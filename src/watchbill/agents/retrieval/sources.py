"""Things to index, each known by a hash of its content and read only when the index lacks that content."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

from watchbill.agents.retrieval.chunking import LONGEST_PARAGRAPH, Cutter, cut_markdown
from watchbill.agents.retrieval.records import Document
from watchbill.agents.retrieval.words import split_words
from watchbill.base.text import storable

_LAYOUT = "1"
"""Part of every content hash. Raise it when chunking or word splitting changes, and everything is indexed anew."""


def fingerprint(*parts: str) -> int:
    """A hash that fits a `bigint`."""
    digest = hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).digest()
    return int.from_bytes(digest[:8], signed=True)


def digest_of(title: str, text: str, keywords: str = "") -> int:
    return fingerprint(_LAYOUT, title, text, keywords)


def labelled(title: str, heading: str, text: str) -> str:
    """A passage as it is embedded and matched: under its document's title and its headings."""
    return ": ".join(filter(None, [title.replace("_", " "), heading, text]))


class Passage(NamedTuple):
    id: int
    document_id: int
    length: int
    words: str
    title: str
    heading: str
    text: str


@dataclass(frozen=True, slots=True)
class Source:
    id: int
    scope: str
    key: str
    title: str
    digest: int
    read: Callable[[], str]
    cut: Cutter
    keywords: str = ""

    @classmethod
    def of(cls, document: Document) -> Self:
        key, title, text, keywords = document.key, document.title, document.text, document.keywords
        digest = digest_of(title, text, keywords)
        return cls(fingerprint("", key), "", key, title, digest, lambda: text, cut_markdown, keywords)

    def passages(self) -> tuple[int, list[Passage]]:
        """The digest of the content as it is now, and its passages."""
        content = self.read()
        title, keywords = storable(self.title), storable(self.keywords[:LONGEST_PARAGRAPH])
        passages = []
        for heading, text in dict.fromkeys(self.cut(storable(content).replace("\r\n", "\n").replace("\r", "\n"))):
            words = split_words(f"{labelled(title, heading, text)} {keywords}")
            passage_id = fingerprint(_LAYOUT, str(self.id), title, heading, text, keywords)
            passages.append(Passage(passage_id, self.id, len(words), " ".join(words), title, heading, text))
        return digest_of(self.title, content, self.keywords), passages
