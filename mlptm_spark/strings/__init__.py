"""Arrow's strings, worked on as bytes by kernels, which know no language and need no Python lock.

`spans` cuts and copies them, and `keys` tells equal ones. `tokens` holds texts as numbers of their
distinct words, and `memo` remembers what a slow function made of each string.
"""
