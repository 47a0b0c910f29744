"""Wikitext to prose. `wikitext` has the passes, and each other module one kind of markup."""
