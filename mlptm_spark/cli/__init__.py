"""The command line: options, the Spark session and messages."""
