"""What answers a request: an engine of ours, or a server that the user attached."""
