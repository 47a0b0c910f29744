"""`classify`: labels from one language for another.

`classifier` has the SVMs, `adaptation` fits their scores to a collection, and `saved_classifier`
stores them.
"""
