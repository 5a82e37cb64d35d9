"""Store claims, approvals and records in SQLite or PostgreSQL."""
