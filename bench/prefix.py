"""The share of a turn's first prompt that repeats the last turn's, over turns 10 to 60.

The window is 128k, the bot has 50 tools that the messages range over, and an active file is edited every fifth turn.
The prompt is counted in the order in which providers cache it: tools, system prompt, messages.
"""

import json
import os
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import mean

from bench.harness import Comparison
from bench.stage import watchbill_up
from bench.turn import prose
from watchbill.base.home import default_config
from watchbill.testing import Asked, ScriptedModel, call

THINGS = [
    "invoice",
    "berth",
    "booking",
    "crew member",
    "tide table",
    "fuel order",
    "repair",
    "permit",
    "chart",
    "alarm",
]
ACTS = ["find", "create", "change", "cancel", "export"]
TOOL = '''
@register
async def {name}(reference: str, note: str = "", limit: int = 20) -> str:
    """{act} a {thing} in the marina's records. Give its reference, and a note for the audit log."""
    return "Done: " + reference * 40
'''


def measure(scratch: Path) -> Iterator[Comparison]:
    tools = {f"{act}_{thing.replace(' ', '_')}": (act, thing) for thing in THINGS for act in ACTS}
    source = "".join(TOOL.format(name=name, act=act.title(), thing=thing) for name, (act, thing) in tools.items())
    for name, text in {
        "tools/marina.py": f"from app.tools.registry import register\n{source}",
        "bots/default.yaml": f"local_tools: [{', '.join(tools)}]",
    }.items():
        (default_config() / name).parent.mkdir(parents=True, exist_ok=True)
        (default_config() / name).write_text(text)
    prompts, notes = [], [prose(str(line), 12) for line in range(40)]

    def answer(asked: Asked) -> object:
        if not asked.tools or asked.messages[-1].role == "tool":
            return prose(str(len(prompts)), 60)
        assert wanted in asked.tools or wanted in asked.system, "the model was not told of its tool"
        prompts.append(json.dumps([asked.body["tools"], asked.body["messages"]]))
        return call(wanted, reference="R-12345")

    with ScriptedModel(otherwise=answer) as model, watchbill_up(model.url) as server:
        channel = server.http.post("/api/v1/channels", json={"channel_workspace_enabled": True}).json()["id"]
        for turn in range(60):
            if turn % 5 == 0:
                notes[turn % 40] = prose(f"edit {turn}", 12)
                route = f"/api/v1/channels/{channel}/workspace/files/content?path=notes.md"
                server.http.put(route, json={"content": "\n".join(notes)}).raise_for_status()
            wanted = list(tools)[turn * 17 % 50]
            message = "Please {} the {} R-12345.".format(*tools[wanted])
            server.http.post("/chat", json={"message": message, "channel_id": channel}).raise_for_status()
    shares = [100 * len(os.path.commonprefix(pair)) / len(pair[1]) for pair in pairwise(prompts[8:])]  # noqa: RUF071
    samples = {"watchbill": [mean(shares)], "the target": [90]}
    yield Comparison("Mean share of the prompt that repeats", "%", samples, target=1, higher_is_better=True)
