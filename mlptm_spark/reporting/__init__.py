"""A model for people and other tools: the `topics`, `report` and `export` jobs."""
