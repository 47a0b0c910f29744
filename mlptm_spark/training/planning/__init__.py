"""A run's `plan` and `schedule`, and its cost: `cost_model`, `sizing` and `dry_run`."""
