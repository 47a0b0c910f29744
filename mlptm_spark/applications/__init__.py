"""The jobs that put a model to work, a folder each. `common/` holds what several of them use."""
