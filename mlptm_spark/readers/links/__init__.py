"""Which articles belong together: reading Wikimedia's link tables, and the user's own."""
