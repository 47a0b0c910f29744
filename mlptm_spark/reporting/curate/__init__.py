"""`curate`: reading a user's `edits`, and `reshaping` a model's tables to suit them.

`splitting` trains a topic's parts on its `topic_corpus`.
"""
