"""Learning the number of topics: the `search`, and the `chain` that runs it."""
