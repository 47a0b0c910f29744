"""What rules 1 and 2 do otherwise than today's. Stored models depend on it, so it never changes."""
