"""Markup to prose (`wiki/`, `html/`), and prose to words (`words/`). No Spark, and no users' files.

`passages` cuts prose into sentences, and `masking` hides what must not be passed on.
"""
