"""Spindrel's spelling of mission-control, which its clients and other integrations' manifests use."""

SETUP = {
    "activation": {
        "includes": ["mission-control"],
        "requires_workspace": True,
        "compatible_templates": ["mission-control"],
    },
}
