"""The jobs' settings. The command's options and the pipeline file's keys are made from them."""
