"""Training from several seeds.

`ensemble` starts each `single_run` in a task, and pools their topics. The model starts from their
`consensus`. With several numbers of topics, `choice` says which is best.
"""
