"""The one way in which jobs distribute their work.

`runner` is the interface. `local` implements it with this process's threads, and `spark/` on Spark.
`choosing` says which of them a job gets. `batches` and `files` hold what many jobs do with any
runner: regroup rows by a key, read and write tables, and hand whole files to tasks.
"""
