"""`curate`: reading a user's `edits`, and `merging` topics' tables."""
