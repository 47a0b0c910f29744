"""The list of `jobs`, what surrounds each (`job_calls`), and the jobs that chain them.

`config` reads a pipeline file, and `run` executes it. `refresh` does so for a new version, which
the `gate` judges.
"""
