"""Users' files and Wikimedia's.

`articles` is every job's way to documents: `sources` finds files and their `formats/`, `records`
cuts them up, `parsing` makes pages of those, and `duplicates` drops repeats. `links/` reads link
tables. `small_tables` reads a side file whole, for `dictionaries`, `user_words` and gold answers.
"""
