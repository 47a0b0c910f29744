"""The jobs that show or edit a model: `topics`, `export`, `report/` and `curate/`."""
