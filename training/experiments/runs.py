"""The models that the studies train, beside the shipped ones."""

from typing import Any, NamedTuple

from galm.settings import PRESETS, Settings

CITIES = {"nyc": "New York", "tky": "Tokyo", "ca": "California"}  # those that the shipped ga-llm is trained on
LEFT_OUT = "tky"
TEXT_MODELS = ("llm4poi", "ga-llm-paper")
AS_WRITTEN = {"llm4poi-as-written": "llm4poi", "ga-llm-as-written": "ga-llm-paper"}  # without their rescoring heads
LLMS = (*TEXT_MODELS, "ga-llm")
VALIDATION: dict[str, Any] = {"split": "val", "targets": "steps"}  # five times the queries of `last`
SEEDS = (0, 1, 2)


class Run(NamedTuple):
    cities: tuple[str, ...]
    preset: str
    changes: dict[str, Any]  # as `galm train --set` takes them

    @property
    def settings(self) -> Settings:
        return PRESETS[self.preset].changed(**self.changes)


SHORT = {"prompt_tokens": 384, "epochs": 0.4, "alignment_steps": 60, "alignment_batch": 64}  # every text ablation
ALIGNMENT_ALONE = {"epochs": 1e-6, "batch": 1, "rescoring": False, "validation_queries": 0}  # then one step of tuning

CHANGES: dict[str, dict[str, Any]] = {
    "full": {},
    "no GCIM": {"gcim": False},
    "no Fourier": {"fourier": False},
    "no PAM": {"pam": False},
    "no alignment stages": {"alignment_steps": 0},
    "POIs as new tokens": {"poi_tokens": True},
}
POINTER_ABLATIONS = CHANGES | {"no LLM": {"depth": 0}}
del POINTER_ABLATIONS["no alignment stages"]  # the pointer has none
TEXT_ABLATIONS: dict[str, tuple[str, dict[str, Any]]] = {
    **{label: ("ga-llm-as-written", changes) for label, changes in CHANGES.items()},
    "geography as text": ("ga-llm-as-written", {"gcim": False, "pam": False, "geography_as_text": True}),
    "LLM4POI": ("llm4poi-as-written", {"similar_checkins": 6}),
    "LLM4POI without similarity": ("llm4poi-as-written", {"similar_checkins": 0}),
}
SMALL = {"memory": 64, "vote_width": 32, "repeat_width": 64, "folds": 8, "muon": False}  # a minute a run on a CPU
TOKEN_STUDY: dict[str, Any] = SMALL | {"hand_made_features": False, "epochs": 0.5, "validation_queries": 0}
TOKEN_STUDY |= {"temperature": 1.0, "likely_waits": (), "days_off_floor": 1.0}  # nothing that was chosen for ga-llm
TOKEN_VARIANTS: dict[str, dict[str, Any]] = {
    "neither": {"gcim": False, "pam": False},
    "GCIM on digits": {"bit_planes": False, "pam": False},
    "GCIM on bit planes": {"pam": False},
    "PAM": {"gcim": False},
    "both": {},
    "both without LLM layers": {"depth": 0},
}


def ablation(family: str, label: str) -> str:
    return f"{family}-{label.lower().replace(' ', '-')}"


def token_runs(label: str) -> list[str]:
    """One for each of `SEEDS`."""
    return [f"{ablation('tokens', label)}-{seed}" for seed in SEEDS]


def trained_on(city: str) -> str:
    """The model that has seen one city, and has no PAM."""
    return ablation("pointer", "no PAM") if city == "nyc" else f"only-{city}"


RUNS = {
    "no-llm": Run(tuple(CITIES), "ga-llm", {"depth": 0}),
    "alignment": Run(("nyc",), "ga-llm-paper", ALIGNMENT_ALONE),
    "left-out": Run(tuple(city for city in CITIES if city != LEFT_OUT), "ga-llm", {}),
    **{trained_on(city): Run((city,), "ga-llm", {"pam": False}) for city in CITIES},
    **{ablation("pointer", label): Run(("nyc",), "ga-llm", changes) for label, changes in POINTER_ABLATIONS.items()},
    **{
        ablation("text", label): Run(("nyc",), preset, SHORT | changes)
        for label, (preset, changes) in TEXT_ABLATIONS.items()
    },
    **{
        run: Run(("nyc",), "ga-llm", TOKEN_STUDY | changes | {"seed": seed})
        for label, changes in TOKEN_VARIANTS.items()
        for seed, run in zip(SEEDS, token_runs(label), strict=True)
    },
}
