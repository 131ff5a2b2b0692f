"""What a server is set up with: definitions from the config folder and the database, cached in the process."""
