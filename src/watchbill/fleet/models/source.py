"""From the name that a user types to files on the hub."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from watchbill.base.errors import NotFoundError, WatchbillError
from watchbill.base.text import did_you_mean
from watchbill.fleet.registry.catalogue import REPO_PATTERN, catalogue, find_entry

_HUB_NAME = re.compile(
    rf"(?:(?:https://)?(?:huggingface|hf)\.co/)?(?P<repo>{REPO_PATTERN})/?(?::(?P<tag>[\w.-]{{1,60}}))?", re.ASCII
)
_SHARD = re.compile(r"(-\d{5}-of-\d{5})?\.gguf$")
_BEST_FOR_SIZE = ("q4_k_m", "mxfp4", "q4_k_s", "q4_0", "q5_k_m", "q6_k", "q8_0", "bf16", "f16")
_DESCRIPTIONS = {"config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"}


@dataclass(frozen=True)
class Source:
    model_id: str
    repo: str
    tag: str | None = None
    """The quantisation that ends a GGUF file's name, such as `Q8_0`."""
    revision: str | None = None
    patterns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Selection:
    weights: list[str]
    descriptions: list[str]
    """The small files that safetensors need. A GGUF file describes itself, and has none."""


def parse_source(name: str) -> Source | None:
    """Read a catalogue id, `owner/name`, `owner/name:TAG`, or the address of a model's page."""
    name = name.strip()
    if found := _HUB_NAME.fullmatch(name):
        name = ":".join(filter(None, found.group("repo", "tag")))
    if entry := find_entry(name):
        return Source(entry.model_id, entry.variant.repo, None, entry.variant.revision, tuple(entry.variant.files))
    return Source(name, found["repo"], found["tag"]) if found else None


def require_source(name: str) -> Source:
    if source := parse_source(name):
        return source
    nearest = did_you_mean(name.lower(), list(catalogue()))
    raise NotFoundError(
        f"{name!r} is neither a catalogue id nor a hub's owner/name.",
        f"{nearest} `watchbill fleet list` shows the catalogue.".strip(),
    )


def select_files(source: Source, files: list[str]) -> Selection:
    """One GGUF model where the repository has any, else its safetensors."""
    if source.patterns:
        files = [name for name in files if any(fnmatchcase(name, pattern) for pattern in source.patterns)]
    ggufs: dict[str, list[str]] = {}
    for name in sorted(files):
        if name.endswith(".gguf") and not re.search("mmproj|imatrix[^/]{0,8}$", name):
            ggufs.setdefault(_SHARD.sub("", name), []).append(name)
    if ggufs:
        return Selection(ggufs[_choose_gguf(source, list(ggufs))], [])
    weights = sorted(name for name in files if re.fullmatch(r"model[^/]*\.safetensors", name))
    if source.tag or not weights or not {"config.json", "tokenizer.json"} <= set(files):
        lacking = "no GGUF files" if source.tag else "neither GGUF files nor safetensors with a tokenizer.json"
        raise WatchbillError(f"{source.repo} has {lacking}.", "Pull a GGUF build of this model from the hub.")
    return Selection(weights, sorted(_DESCRIPTIONS & set(files)))


def _choose_gguf(source: Source, stems: list[str]) -> str:
    for tag in [source.tag] if source.tag else _BEST_FOR_SIZE:
        ending = re.compile(rf"(?:^|[-._/]){re.escape(tag)}$", re.IGNORECASE)
        if tagged := [stem for stem in stems if ending.search(stem)]:
            return min(tagged, key=len)
    if len(stems) == 1 and not source.tag:
        return stems[0]
    tags = sorted({re.split("[-.]", PurePosixPath(stem).name)[-1] for stem in stems})
    raise NotFoundError(
        f"{source.repo} has no {source.tag or 'usual'} quantisation.",
        f"Pull {source.repo}:TAG, with one of {', '.join(tags)}.",
    )
