"""Where the tasks of training run: on Spark, or in this process if there is little to do."""
