"""All that knows Spark's own API.

`session` starts Spark, with `java`, `installation` and `class_archive`. `compatibility` and
`executors` check it before a job. `runner` runs the tasks, `frames` passes batches to and from
DataFrames, and `hadoop_files` reads what Python cannot open or split.
"""
