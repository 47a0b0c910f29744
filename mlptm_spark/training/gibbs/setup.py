"""What the settings and the corpus fix of a training job, whatever its number of topics."""

from copy import deepcopy
from functools import cached_property

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.errors import InputError
from mlptm_spark.model.word_rows import WordRows
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.settings.gibbs import AnyGibbsSettings
from mlptm_spark.training.gibbs.chain_state import NO_ID, ChainState, ModelOptions
from mlptm_spark.training.gibbs.pieces import Pieces
from mlptm_spark.training.gibbs.requests import RunConfig
from mlptm_spark.training.guidance.seed_prior import SeedPrior
from mlptm_spark.training.guidance.seeded_topics import Steering
from mlptm_spark.training.guidance.word_ties import WordTies
from mlptm_spark.training.placement import fits_in_process, training_runner
from mlptm_spark.training.planning.plan import plan_run
from mlptm_spark.training.planning.schedule import Schedule
from mlptm_spark.training.warm_start.earlier_model import EarlierModel


class Setup:
    def __init__(
        self, corpus: TrainingCorpus, settings: AnyGibbsSettings, one_vocabulary: bool
    ) -> None:
        self.corpus = corpus
        self.settings = settings
        self.one_vocabulary = one_vocabulary
        self.cluster = corpus.runner.cluster
        self.runner = training_runner(corpus, fits_in_process(self.cluster))
        self.options = ModelOptions(
            *(settings.alpha, settings.beta, settings.gamma, settings.sigma, settings.eta),
            pivot=_pivot_number(settings.pivot, corpus),
            flags_by_length=settings.flags == "lengths",
            learns_topics=SAMPLERS[settings.kind].learns_topics,
            max_topics=settings.max_topics,
            resolution=settings.resolution,
            # Otherwise a topic that one language needs more grows, and crowds the other out.
            equal_alpha=settings.has_ties,
        )
        self.word_rows = WordRows.of(corpus.vocabulary, one_vocabulary)
        self.earlier = None
        if settings.start_from:
            asked = settings.topic_counts if "topics" in settings.model_fields_set else []
            self.earlier = EarlierModel.open(settings.start_from, corpus, self.options, asked)
            self.options = self.options._replace(earlier_ids=tuple(self.earlier.topic_ids.tolist()))
        self.steering = Steering.of(settings, corpus, self.earlier)

    @cached_property
    def ties(self) -> WordTies | None:
        if not self.settings.has_ties:
            return None
        return WordTies.of(self.settings, self.corpus, self.runner)

    @cached_property
    def _seed_prior(self) -> SeedPrior | None:
        if (seeds := self.steering.seeds) is None:
            return None
        return SeedPrior.of(seeds, self.steering.curation.seeded, self.corpus, self.runner)

    @property
    def seeded_ids(self) -> list[int]:
        return list(self.steering.curation.seeded.values())

    def plan(self, topic_count: int) -> Schedule:
        """Of a single run."""
        settings = self.settings.model_copy(update={"topics": topic_count})
        return plan_run(settings, self.corpus.size, self.corpus.linked_size, self.cluster)

    def most_topics(self, topic_count: int) -> int:
        """That a run with so many may reach."""
        return self.options.max_topics if self.options.learns_topics else topic_count

    def initial_state(self, topic_count: int, schedule: Schedule) -> ChainState:
        schedule = deepcopy(schedule)
        if self.earlier:
            return self.earlier.initial_state(self.options, schedule, self.word_rows)
        state = ChainState.initial(self.options, topic_count, schedule, len(self.word_rows.sizes))
        if seeded := self.seeded_ids:
            state.inherited = seeded + [NO_ID] * (topic_count - len(seeded))
        return state

    def config(self, topic_count: int, shards: int, threads: int) -> RunConfig:
        corpus = self.corpus
        starts = corpus.vocabulary.starts
        return RunConfig(
            self.settings.kind,
            self.settings.seed,
            self.options,
            corpus.token_total,
            starts,
            self.word_rows if self.one_vocabulary else None,
            Pieces.of(corpus.frequencies, starts, self.most_topics(topic_count), shards),
            threads=threads,
            seeds=self._seed_prior,
            ties=self.ties.pseudo_counts if self.ties else None,
        )


def _pivot_number(lang: str | None, corpus: TrainingCorpus) -> int:
    """The position of `--pivot` among the corpus's languages; 0 if there is none."""
    languages = corpus.vocabulary.languages
    if lang not in (None, *languages):
        raise InputError(
            f"--pivot {lang}: the corpus {corpus.output.folder} has no such language. "
            f"Choose from: {', '.join(languages)}."
        )
    return languages.index(lang) if lang else 0
