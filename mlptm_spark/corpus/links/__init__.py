"""The joins of articles with link tables, in Spark SQL.

`resolution` turns links into pairs of articles, and `groups` turns those into groups.
"""
