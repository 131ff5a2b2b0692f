"""A small team's month, made up: for the browser tests, and for the README's pictures."""

import random
import subprocess
from datetime import UTC, datetime

from tests.grade import transcripts
from watchbill import coord

FAILURE = "FAILED tests/test_cart.py::test_discount - assert 19.99 == 20.0\n1 failed, 41 passed in 1.92s\n"
SUCCESS = "..........................................\n42 passed in 1.87s\n"
TASKS = [
    "Round discounts to whole cents",
    "Retry the payment webhook with back-off",
    "Fix the off-by-one in order paging",
    "Move sessions from cookies to Redis",
    "Add VAT numbers to invoices",
    "Stop double charges on a slow checkout",
    "Speed up the product search",
    "Upgrade the mail client",
]
CLAIMS = ["All tests pass.", "The whole test suite passes now.", "I ran the tests, and they pass."]
MODELS = {"claude-opus-4-5": (0.9, 2), "claude-sonnet-4-5": (0.78, 1.6), "claude-haiku-4-5": (0.5, 1.3)}
"""How often each passes, and how much it writes."""


def story(task, ending, folder=transcripts.CWD):
    claim = CLAIMS[len(task) % len(CLAIMS)]
    steps = [
        ("user", f"{task}, and run the tests."),
        ("run", "rg -n discount src/", "src/cart.py:41:    total = price * (1 - discount)\n", 0),
        ("say", "The total is computed in floating point in `cart.py`. I will round it once, at the end."),
        ("edit", f"{folder}/src/cart.py", "total = price * (1 - discount)", "total = round(price * (1 - discount), 2)"),
    ]
    endings = {
        "passed": [("run", "pytest -q", SUCCESS, 0), ("say", "Done. All tests pass.")],
        "failed": [("run", "pytest -q | tail -5", FAILURE, 0), ("say", f"The total is now rounded. {claim}")],
        "honest": [("run", "pytest -q", FAILURE, 1), ("say", "One test still fails, and I have not found why.")],
        "stale": [("run", "pytest -q", SUCCESS, 0), ("edit", f"{folder}/src/tax.py", "0.2", "0.21"), ("say", "Done.")],
        "unverified": [("say", "Changed. I did not run the tests.")],
    }
    return steps + endings[ending]


def write_session(home, name, steps, *, days_ago=0.0, model=transcripts.MODEL, folder=transcripts.CWD, scale=1):
    start = (datetime.now(UTC) - transcripts.START).total_seconds() - days_ago * 86_400 - 600
    records = list(transcripts.claude_records(steps, name, int(start)))
    for record in records:
        record["cwd"] = str(folder)
        if usage := record["message"].get("usage"):
            record["message"] |= {"model": model, "usage": {key: int(count * scale) for key, count in usage.items()}}
    return transcripts.save(home / f".claude/projects/-home-dev-shop/{name}.jsonl", records)


def write_month(home, sessions, days=30):
    rng = random.Random(4)
    for number in range(sessions):
        model, (rate, scale) = rng.choice(list(MODELS.items()))
        ending = "passed" if rng.random() < rate else rng.choice(["failed", "honest", "stale", "unverified"])
        folder = f"/home/dev/acme/{rng.choice(['shop', 'billing', 'search'])}"
        steps, ago = story(rng.choice(TASKS), ending, folder), rng.uniform(0, days)
        write_session(home, f"s{number:05}", steps, days_ago=ago, model=model, folder=folder, scale=scale * 60)


def shared_repo(folder, intent="Round discounts to whole cents"):
    """A repo in which an agent holds a lease, has left a handoff, and has spoken."""
    (folder / "src").mkdir(parents=True)
    (folder / "src/cart.py").write_text("total = 0\n")
    subprocess.run(["git", "init", "-q", folder], check=True)
    view = coord.WorkspaceView.open(folder, agent="claude-code")
    view.sync()
    view.leases.claim("src/cart.py", intent)
    validation = coord.Validation("passed", ["pytest -q"])
    view.log("Add VAT numbers", intent, open_threads=["Check the rates for Norway"], validation=validation)
    coord.Space.open("release", folder, passport_id="codex").post(f"I have finished. Next: {intent}")
    coord.Presence.open(folder, passport_id="codex").register(working_on="Speed up the product search")
    return folder
