"""What a Gibbs sampler consists of: a fast sweep, and the conditional that it must match."""

from collections.abc import Callable
from dataclasses import dataclass

from mlptm_spark.sampling.by_group.correspondence import Pivots
from mlptm_spark.sampling.reference import Conditional
from mlptm_spark.sampling.state import Layout, Priors, Sweep


@dataclass(frozen=True)
class Sampler:
    sweep: Sweep
    conditional: Conditional  # the sweep's conditional in plain Python, as the paper has it
    pivots: Callable[[Layout, Priors], Pivots] | None = None  # set where tokens have flags
    symmetric: bool = False  # whether a flag may name any side
    draws_languages: bool = False  # whether a topic also draws its tokens' language
    learns_topics: bool = False  # whether the number of topics changes
    by_words: Callable[..., None] | None = None  # `sweep_by_words`, if the kind can be swept so
