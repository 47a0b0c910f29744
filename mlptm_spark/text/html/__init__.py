"""HTML to prose: whole `pages`, and `fragments` within other text."""
