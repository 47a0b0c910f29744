"""The Estimator and the Model of Spark ML, their params, and shipping a model to workers."""
