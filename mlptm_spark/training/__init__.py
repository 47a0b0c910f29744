"""Training by approximate distributed Gibbs sampling (AD-LDA).

A *replica* is a task that holds some of the groups and, while it runs, one copy of the counts,
which its threads share. Between rounds the counts lie in *shards* on the executors. In a *round*:

1. The shards send their counts to every replica.
2. Each replica makes a few sweeps, recounts its own tokens, and sends those counts to the shards.
3. The shards add them up, and one task reviews the round: it fits the priors, and picks topics to
   split or merge.

The driver gets only that review, a few numbers for each topic. `gibbs` runs the loop, `chain` is
the driver's side of a round, `rounds`, `shards` and `review` are the tasks' sides, and `replicas`
connects them through one of the `runners`.
"""
