"""AD-LDA. `trainer` runs the loop.

On the driver, `chain` makes the `requests` of a round. `replicas` runs it: each replica samples its
`blocks` as `rounds` says, the `shards` add up the counts, and `review` reports back. `checkpoints`
and `saving` write the state and the model.
"""
