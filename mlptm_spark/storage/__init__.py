"""Files and outputs, on any file system.

`paths` turns a path into one of the `locations`. `outputs` opens a finished folder, by way of its
`manifests` and `upgrades`. `drafts` writes one, under one of the `claims`, and `swapping` publishes
it. `provenance` says what it was made from, and `versions` is the folder of `refresh`.
"""
