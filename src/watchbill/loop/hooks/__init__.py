"""Other harnesses in the loop: wiring a repo to them, and answering their hooks."""
