"""Wikitext to prose, and prose to words. No Spark, and no files of the user's."""
