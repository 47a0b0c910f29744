"""`train`: from a corpus to a model, by the trainer of its kind.

`gibbs/` is the trainer of the main kinds, and `planning/` plans its run. `warm_start/` serves
`--start-from`, `guidance/` seed words and dictionaries, and `topic_count/` a learned number of
topics. `baselines/` has the other kinds' trainers.
"""
