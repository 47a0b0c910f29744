"""AD-LDA on Spark: rounds, synchronization, stopping and checkpoints."""
