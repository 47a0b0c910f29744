"""Pipeline files, and the `run` job that executes them."""
