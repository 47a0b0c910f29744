"""Users' files and Wikimedia's: document formats, link tables, word lists and small tables."""
