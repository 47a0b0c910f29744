"""Counting topics in a collection: the `trends` job."""
