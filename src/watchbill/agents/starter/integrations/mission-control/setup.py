"""A kanban board in a channel's `tasks.md`."""

SETUP = {
    "version": "1",
    "activation": {
        "carapaces": ["mission-control"],
        "requires_workspace": True,
        "compatible_templates": ["mission-control"],
        "description": "A board of task cards and a timeline, kept in the channel's files.",
    },
}
