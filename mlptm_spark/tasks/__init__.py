"""What is done with a model: showing its topics, inference and evaluation."""
