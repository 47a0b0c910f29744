"""The command line. `main` parses the `options`, leaves the job to `execution`, and reports."""
