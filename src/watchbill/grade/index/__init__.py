"""The SQLite index. It outlives the transcripts, so it is the user's data: migrated, never dropped."""
