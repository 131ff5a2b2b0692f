"""The workspace view: what an agent needs to enter a repo, work without colliding, and hand over."""
