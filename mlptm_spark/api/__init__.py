"""A model inside a Python program: `load`, and the Estimator and Model for Spark ML."""
