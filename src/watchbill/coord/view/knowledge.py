"""`knowledge/`: free Markdown, whose front matter may say that a page is out of date."""

from pathlib import Path

from watchbill.base.files import write_atomic
from watchbill.coord.errors import BrokenRecordError
from watchbill.coord.records import read_typed

_STARTER = b"""\
# Knowledge

Keep here what an agent should read before it changes code: plans, decisions, sketches. Any Markdown will do.

To recommend a page in `watchbill view context`, name it in `../policy.json`:

```json
{
  "path_purposes": {
    ".seedrop/view/knowledge/roadmap.md": {
      "purpose": "What comes next, and in which order.",
      "recommended_read_reason": "Read before taking new work"
    }
  }
}
```

`watchbill view audit` warns of a page whose front matter has `status: stale` or `status: superseded`.
"""


def write_starter(folder: Path) -> None:
    if not (folder / "README.md").exists():
        write_atomic(folder / "README.md", _STARTER)


def read_pages(folder: Path) -> tuple[dict[Path, dict[str, str]], list[BrokenRecordError]]:
    """Each page's front matter, and what is wrong with the other pages."""
    pages, broken = {}, []
    for path in sorted(filter(Path.is_file, folder.rglob("*.md"))):
        try:
            pages[path] = _front_matter(path)
        except BrokenRecordError as error:
            broken.append(error)
    return pages, broken


def _front_matter(path: Path) -> dict[str, str]:
    first, *lines = [line.strip() for line in read_typed(path).split("\n")]
    if first != "---":
        return {}
    if "---" not in lines:
        raise BrokenRecordError(path, "the front matter is never closed with `---`", line=1)
    pairs = (line.partition(":") for line in lines[: lines.index("---")])
    return {key.strip().replace("-", "_"): value.strip().strip("\"'") for key, _, value in pairs}
