id: mission-control
name: Mission control
description: Keeps the channel's work on a board, and its history on a timeline.
tags: [mission-control]
local_tools: [create_task_card, move_task_card, update_task_card, append_timeline_event]
pinned_tools: [create_task_card, move_task_card, update_task_card, append_timeline_event]
system_prompt_fragment: |
  This channel's work is on the board in tasks.md. Change it with the card tools, not with the file tool.
  - When the user names work to be done, call create_task_card.
  - When work on a card starts, waits for review or ends, call move_task_card. Done is only for work that was checked.
  - When something is decided or goes wrong, call append_timeline_event.
