"""Changes to whole topics between sweeps: splits, merges, and putting idle ones to use."""
