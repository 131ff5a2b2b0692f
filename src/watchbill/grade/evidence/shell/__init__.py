"""What a shell command does: `syntax` parses it, `flow` lists its steps, `status` says how each one ended."""
