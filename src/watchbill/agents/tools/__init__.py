"""Tools, and the workspace and sandbox that they work in."""
