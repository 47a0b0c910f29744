"""Training on Spark, by approximate distributed Gibbs sampling (AD-LDA).

Each partition holds a `TokenBlock` and its tokens' topics. In a *round* the driver broadcasts the
global counts, each partition makes a few *sweeps* over its tokens against its own copy of them, and
the driver adds up what they changed. `gibbs` runs the loop, `chain` is the driver's side of a
round, `rounds` is a task's side, and `partitions` carries one to the other.
"""
