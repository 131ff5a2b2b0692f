"""YAML files that people type, read so that every error can name its line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from watchbill.base.errors import WatchbillError
from watchbill.base.files import read_text

_DEEPEST = 50
_MOST_VALUES = 500_000
_MOST_CHARS = 32_000_000


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError) as error:  # Such as for `!!bool maybe` or `2027-13-01`.
            problem = f"this is no {node.tag.rpartition(':')[2]}"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from error


class _AsTyped(_Loader):
    """Leaves `no`, `on`, `22:00`, `1.10`, `007` and dates as the text that was typed, for a validator to convert."""

    yaml_implicit_resolvers = {}  # noqa: RUF012


for _tag, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "0|-?[1-9][0-9]*",
    "float": r"-?(0|[1-9][0-9]*)\.(0|[0-9]*[1-9])",
    "merge": "<<",
}.items():
    _AsTyped.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


@dataclass(frozen=True)
class YamlFile:
    path: Path
    data: Any
    root: yaml.Node | None

    def where(self, keys: Sequence[str | int] = ()) -> str:
        """`path:line` of the value under these keys, or of the nearest parent that exists."""
        node, line = self.root, 0
        for key in keys:
            if isinstance(node, yaml.MappingNode):
                found = [pair for pair in node.value if pair[0].value == key]
            elif isinstance(node, yaml.SequenceNode) and isinstance(key, int):
                found = [(item, item) for item in node.value[key : key + 1]]
            else:
                break
            if not found:
                break
            line, node = found[0][0].start_mark.line, found[0][1]
        return f"{self.path}:{line + 1}"


def read_yaml(path: Path) -> YamlFile:
    """Parse one document. A syntax error or a repeated key raises an error with the file and line."""
    return parse_yaml(read_text(path), path)


def parse_yaml(text: str, path: Path, *, as_typed: bool = False) -> YamlFile:
    """With `as_typed`, only plain numbers, `true`, `false` and `null` are taken for anything but text."""
    try:
        loader = _AsTyped(text) if as_typed else _Loader(text)
        root = loader.get_single_node()
        _refuse_excess(root)
        return YamlFile(path, loader.construct_document(root) if root else None, root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        started = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        cause = f"{path}:{line}: broken YAML: {error.problem}{started}."
        if "\xa0" in "".join(text.split("\n")[max(0, line - 2) : line]):
            cause += " There is a no-break space here, which YAML does not take for a space."
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        cause = f"{path}: broken YAML: {str(error).splitlines()[0]}."
    raise WatchbillError(cause, "Mend that line; indent with spaces, and quote text that holds ': ' or '#'.")


def _refuse_excess(root: yaml.Node | None) -> None:
    """Aliases count as what they stand for, since a few lines of them can mean billions of values, or a cycle."""
    waiting, count, chars = [(root, 0)] if root else [], 1, 0
    while waiting:
        node, depth = waiting.pop()
        if isinstance(node, yaml.CollectionNode):
            parts = [part for pair in node.value for part in pair] if isinstance(node, yaml.MappingNode) else node.value
            waiting += [(part, depth + 1) for part in parts]
            count += len(parts)
        else:
            chars += len(node.value)
        if depth > _DEEPEST or count > _MOST_VALUES or chars > _MOST_CHARS:
            most = f"{_MOST_VALUES:,} values or {_MOST_CHARS:,} characters"
            problem = f"it is nested over {_DEEPEST} deep, or holds over {most}"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
