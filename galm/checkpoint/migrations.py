"""Reading formats 1 and 2: their settings, and format 1's names of weights. The files themselves are never changed."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from galm.settings import Settings

# What neither format had a setting for.
PLAIN_ANSWERS: dict[str, Any] = {"likely_waits": (), "days_off_floor": 1.0}

# What format 1 had no setting for.
EVERY_MODEL = {
    "gram_width": 128,
    "bit_planes": False,
    "open_time": False,
    "poi_vectors": "sequential",
    "newcomer_share": 0.0,
    "muon": False,
}
POINTER = {
    "trajectory_prompt": False,
    "token_readout": False,
    "without_features": ("gps_like_here", "gps_like_history", "gps_like_other_history"),
    "vote_width": 128,
    "repeat_width": 256,
    "explore_width": 64,
    "live_statistics": False,
}

SHARED_WEIGHTS = {
    "llm.": "encoder.llm.",
    "gcim.": "encoder.gcim.",
    "compact.": "head.prompt.",
    "pointer.read.": "head.context.project.",
    "pointer.moment.": "head.context.moment.",
    "pointer.closing": "head.context.ends_trajectory",
    "pointer.think.": "head.context.mlp.",
    "pointer.match.": "head.votes.attention.",
    "pointer.vote.": "head.votes.mlp.",
    "pointer.category.": "head.token_scores.category_key.",
    "pointer.taste.": "head.token_scores.category_query.",
    "pointer.weigh.": "head.repeat.embed.",
    "pointer.kind.": "head.repeat.category.",
    "pointer.summarise.": "head.repeat.summarise.",
    "pointer.correct.": "head.repeat.correct.",
    "pointer.novelty.": "head.gate.mlp.",
    "pointer.discover.": "head.explore.mlp.",
}
PART_WEIGHTS = {"vectors": "pam.vectors", "project.": "pam.project.", "tokens": "pam.tokens", "seek.": "poi_query."}


def stored_settings(stored: dict[str, Any], version: int) -> Settings:
    settings = settings_of_format_1(stored) if version == 1 else Settings.parse(stored)
    return settings.changed(**PLAIN_ANSWERS) if version < 3 else settings


def settings_of_format_1(flat: dict[str, Any]) -> Settings:
    pointer = POINTER | {"natural_ending": flat["closing"]} if flat["prompt"] == "compact" else {}
    return Settings().changed(**EVERY_MODEL | pointer | flat)


def renamed(weights: Mapping[str, Tensor], prefixes: Mapping[str, str]) -> dict[str, Tensor]:
    """Names of the present format pass through unchanged."""

    def rename(name: str) -> str:
        return next((new + name.removeprefix(old) for old, new in prefixes.items() if name.startswith(old)), name)

    return {rename(name): weight for name, weight in weights.items()}
