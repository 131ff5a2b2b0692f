import re
import runpy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from watchbill.agents.catalogue.folder import STARTER

Board = runpy.run_path(str(STARTER / "integrations/mission-control/tools/_board.py"))["Board"]

TYPED = """\
# Our board
Notes stay.

## 📋 To do
- [ ] Buy rope
  the blue kind
- [ ] Paint hull

### Fix mast
- **Priority:** low
```
## Not a column
```

## Done
"""


@pytest.fixture(params=["mission-control", "mission_control"])
async def folder(api, workspace, request):
    fields = {"client_id": "test", "channel_workspace_enabled": True, "activate_integrations": [request.param]}
    response = await api.post("/channels", json=fields)
    assert response.status_code == 201, response.text
    return workspace / "channels" / response.json()["id"]


@pytest.mark.anyio
async def test_an_activated_channel_keeps_a_board_and_a_timeline(folder, use, model, api):
    card = await use("create_task_card", title="Fix\nmast", priority="high", description="## Done\nSoon.")
    assert card["column"] == "Backlog"
    assert "call create_task_card" in model.asked[0].system
    assert (await use("move_task_card", card_id=card["card_id"], to_column="in_progress"))["column"] == "In Progress"
    await use("update_task_card", card_id="fix mast", assigned="Ann")
    assert "In Progress, Review" in (await use("move_task_card", card_id="Fix mast", to_column="Limbo"))["error"]
    assert "No cards" in (await use("move_task_card", card_id="mc-0", to_column="Done"))["error"]

    board = re.sub(r"\d{4}-\d\d-\d\d", "DAY", (folder / "tasks.md").read_text())
    fields = f"- **id**: {card['card_id']}\n- **priority**: high\n- **created**: DAY\n- **assigned**: Ann"
    assert f"## Backlog\n\n## In Progress\n\n### Fix mast\n{fields}\n\n> ## Done\n> Soon.\n\n## Review" in board
    events = re.findall(r"^- \d\d:\d\d (.*)", (folder / "timeline.md").read_text(), re.M)
    assert events == ["Moved to In Progress: Fix mast", "Added to Backlog: Fix mast"]
    templates = {template["name"]: template for template in (await api.get("/prompt-templates")).json()}
    assert "integration:mission-control" in templates["Mission control"]["tags"]


@pytest.mark.anyio
async def test_a_board_that_a_person_typed_keeps_its_form(folder, use, tmp_path):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tasks.md").write_text(TYPED, encoding="utf-8-sig", newline="\r\n")
    await use("update_task_card", card_id="Fix mast", priority="high")
    await use("move_task_card", card_id="buy rope", to_column="done")
    rope = "- [ ] Buy rope\n  the blue kind\n"
    expected = TYPED.replace(rope, "").replace("**Priority:** low", "**priority**: high") + rope
    assert (folder / "tasks.md").read_bytes() == expected.replace("\n", "\r\n").encode("utf-8-sig")

    (folder / "timeline.md").unlink()
    (folder / "timeline.md").symlink_to(tmp_path / "outside.md")
    assert "not a plain file" in (await use("append_timeline_event", event="Hello."))["error"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["Buy rope", "Paint hull", "Fix mast"]), st.sampled_from(["todo", "done"]))))
def test_moves_lose_no_line_and_leave_each_card_in_its_column(moves):
    board = Board(TYPED)
    for card, column in moves:
        board.move(card, column)
    text = str(board)
    assert sorted(filter(None, text.splitlines())) == sorted(filter(None, TYPED.splitlines()))
    for card, column in dict(moves).items():
        assert (card in text.partition("## Done")[2]) == (column == "done")
