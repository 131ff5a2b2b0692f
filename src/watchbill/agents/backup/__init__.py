"""Backups: the database and the files in one archive, and the way back."""
