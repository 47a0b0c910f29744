"""What became of an earlier model's topics, as `train` and `refresh` print it."""

from mlptm_spark.storage.manifests import Manifest

_MAX_IDS = 10  # topic ids that are printed for each kind of change


def drift_lines(drift: Manifest) -> list[str]:
    topics = [f"{drift['topics']['kept']:,} kept"]
    for change in ("drifted", "appeared", "went"):
        ids = drift["topics"][change]
        listed = ", ".join(map(str, ids[:_MAX_IDS])) + (", ..." if len(ids) > _MAX_IDS else "")
        topics.append(f"{len(ids):,} {change}" + (f" ({listed})" if ids else ""))
    return [f"Topics: {', '.join(topics)}."] + [
        f"{name.title()}: {drift[name]['appeared']:,} appeared, {drift[name]['went']:,} went."
        for name in ("words", "groups")
    ]
