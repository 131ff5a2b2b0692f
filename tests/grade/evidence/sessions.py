"""Short sessions written as lists of steps, in the shape of `cases.jsonl`."""

import json
from pathlib import Path

from watchbill.grade.events import Command, Edit, Place, Prompt, Reply, Result
from watchbill.grade.evidence.fold import Fold

APP = "/home/dev/app"


def run(command, output="", exit=0):
    return {"run": command, "output": output, "exit": exit}


def edit(path="cart/pricing.py", old="a = 1", new="a = 2"):
    return {"edit": path, "old": old, "new": new}


def say(text):
    return {"say": text}


def events_of(steps):
    """A step is a dict, or a function that makes an event from its place."""
    for line, step in enumerate(steps, 1):
        at = Place("session.jsonl", line, float(line))
        if callable(step):
            yield step(at)
        elif "user" in step:
            yield Prompt(at, step["user"])
        elif "say" in step:
            yield Reply(at, step["say"])
        elif "edit" in step:
            yield Edit(at, str(Path(APP, step["edit"])), "edit", step["old"], step["new"])
        elif "write" in step:
            yield Edit(at, str(Path(APP, step["write"])), "write", None, step["content"])
        else:
            yield Command(at, str(line), step["run"], APP, step.get("check", False))
            yield Result(at, str(line), step["output"], "exited", step["exit"])


def assess(*steps):
    fold = Fold(cwd=APP)
    for event in events_of(steps):
        fold.feed(event)
    return fold.assessment()


def cases_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


PASS = "3 passed in 0.02s\n"
FAIL = "FAILED tests/test_pricing.py::test_total - assert 1 == 2\n1 failed, 2 passed in 0.03s\n"
PASSING = run("pytest -q", PASS)
FAILING = run("pytest -q", FAIL, 1)


def user(text="Go on."):
    return {"user": text}


def check(command, output="", exit=0):
    return {**run(command, output, exit), "check": True}


def start(command):
    return lambda at: Command(at, "job", command, APP)


def piece(output, ending="running", exit=None, cut=False):
    return lambda at: Result(at, "job", output, ending, exit, cut)
