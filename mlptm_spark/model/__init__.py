"""A trained model: its words, counts and priors, and inference. Works without Spark."""
