"""The database: its connections, its migrations and what is stored in it."""
