"""From files to graded sessions: find them, group them into families, grade each, and store what changed."""
