"""What rules 2 do otherwise than today's. Stored models depend on it, so it never changes."""
