"""From articles to a corpus. `prepare` names the steps, and each has a module.

`alignment` forms groups, with `links/` for link tables, and `chance_pairs` checks them. `survey`
and `clean_articles` find the words. `selection` and `withholding` decide each article's fate, and
`word_counts` each word's. `documents` and `excerpts` write the tables, and `accounts` adds up what
was dropped. `training_corpus` is how a trainer sees the result.
"""
