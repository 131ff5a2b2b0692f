"""Making scratch repos."""

import json
import subprocess


def git(root, *arguments):
    return subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True, text=True).stdout


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)


def write_policy(root, **policy):
    write(root, {".seedrop/view/policy.json": json.dumps(policy)})


def age(path, **times):
    """Rewrite times in a stored record, as if they had been so."""
    path.write_text(json.dumps(json.loads(path.read_text()) | times))
