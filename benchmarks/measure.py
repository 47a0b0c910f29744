"""Run one of the benchmarks behind the manual's figures. With no name, list them."""

import sys
from collections.abc import Sequence
from importlib import import_module

# By name: the function that reads the other arguments, and a line for the list. A module is
# imported only when it is run, since some need a peer that is not installed.
BENCHMARKS = {
    "speed": ("speed.training", "Training beside MALLET, tomotopy and Spark's LDA"),
    "inference": ("inference.main", "Inference beside tomotopy"),
    "dumps": ("versus_gensim.main", "`prepare` on dumps, beside gensim"),
    "topics": ("whole_tasks.topics", "From files to printed topics, beside tomotopy"),
    "notebook": ("notebook.main", "`fit` and `transform` in a fresh process, beside tomotopy"),
    "connect": ("connect.main", "Spark ML's `fit` over Spark Connect, beside a classic session"),
    "search": ("whole_tasks.search", "`index` and queries in one language, beside bm25s"),
    "report": ("report_page.main", "How soon a report opens, and its repeated passages"),
    "jobs": ("every_job.main", "Every job and Python call, beside a release and its floor"),
    "large": ("large.main", "Time and memory of the jobs on a large generated corpus"),
    "estimate": ("large.estimate", "The cost model's estimate for two whole Wikipedias"),
    "scale": ("scale.main", "Time, memory and recall of the applications on many documents"),
    "schedule": ("schedule.main", "Time and quality of the default `train`, beside a release"),
    "race": ("race.main", "Perplexity against time, beside MALLET, tomotopy, topica and BigARTM"),
    "staleness": ("shortcuts.staleness", "What streams and replicas cost in perplexity"),
    "refresh": ("shortcuts.refresh", "`refresh` beside training from scratch"),
    "defaults": ("accuracy.defaults", "The applications' defaults, and without topics or lexicon"),
    "methods": ("accuracy.methods", "Every method of the applications, with five models"),
    "languages": ("many_languages.main", "Search and clustering in four languages at once"),
    "distant": ("distant_languages.main", "Korean and Vietnamese search and lexicon, or MiniLM's"),
    "minilm": ("many_languages.minilm", "A neural peer's search accuracy and speed"),
    "steering": ("steering.main", "Seed words, and the intervals of `trends`"),
    "trends": (
        "changing_mix.main",
        "False and found changes in `trends` as the sources' mix moves",
    ),
    "tuning": ("tuning.main", "The tasks on which the applications' weights were chosen"),
    "paper": ("kinds.paper", "The experiments of Cai et al., for every kind"),
    "learned": ("kinds.learned", "The number of topics that `npsymcorrlda` learns on real text"),
    "planted": ("kinds.planted", "Whether `npsymcorrlda` finds planted topics"),
    "stability": ("several_runs.stability", "How far models of `--runs` agree, beside single runs"),
    "choice": ("several_runs.choice", "Choosing a planted number of topics, and splitting a topic"),
    "unaligned": ("unaligned.main", "Topics with a dictionary and no counterparts"),
    "self-linking": ("self_linking.main", "Topics with neither counterparts nor a dictionary"),
    "few-counterparts": ("unaligned.few_counterparts", "Topics from 500 pairs and other articles"),
    "baselines": ("kinds.baselines", "`lsi` beside scipy's SVD, and `bitam` beside IBM model 1"),
    "build-bench": ("build_bench.main", "Build the benchmark corpus from aligned articles"),
    "score": ("scoring.main", "Score a model or an application's output"),
}


def main(arguments: Sequence[str]) -> None:
    if not arguments or arguments[0] in ("-h", "--help"):
        print("usage: measure.py NAME ...  (NAME --help shows its arguments)\n")
        for name, (_, summary) in BENCHMARKS.items():
            print(f"  {name:18}{summary}")
        return
    name, *others = arguments
    if name not in BENCHMARKS:
        sys.exit(f"There is no benchmark `{name}`. Run measure.py alone to list them.")
    module, function = BENCHMARKS[name][0].split(".")
    sys.argv = [f"measure.py {name}", *others]
    getattr(import_module(module), function)()


if __name__ == "__main__":
    main(sys.argv[1:])
