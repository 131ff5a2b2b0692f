"""What turns did and cost: written off the path of the reply, read by reports, and kept for a bounded time."""
