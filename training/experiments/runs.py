"""The models that the studies train, beside the shipped ones."""

from dataclasses import replace
from typing import NamedTuple

from galm.settings import PRESETS, Settings

SHIPPED_CITIES = ("nyc", "tky", "ca", "phoenix", "sample")
CITIES = {"nyc": "New York", "tky": "Tokyo", "ca": "California"}
LEFT_OUT = "tky"
BASELINES = ("markov", "fpmc", "sequential")
FP32 = "ga-llm-fp32"  # the shipped adapter over the unquantised backbone


class Run(NamedTuple):
    cities: tuple[str, ...]
    settings: Settings


POINTER = PRESETS["ga-llm"]
ONE_CITY = replace(POINTER, batch=128, epochs=6)  # a quarter of the data wants smaller batches
SHORT = {"prompt_tokens": 384, "epochs": 0.4, "alignment_steps": 60, "alignment_batch": 64}  # every text ablation
PAPER, LLM4POI = (replace(PRESETS[name], **SHORT) for name in ("ga-llm-paper", "llm4poi"))  # type: ignore[arg-type]

CHANGES: dict[str, dict] = {
    "full": {},
    "no GCIM": {"gcim": False},
    "no Fourier": {"fourier": False},
    "no PAM": {"pam": False},
    "no alignment stages": {"alignment_steps": 0},
    "POIs as new tokens": {"poi_tokens": True},
}
POINTER_ABLATIONS = {
    label: replace(ONE_CITY, **change) for label, change in (CHANGES | {"no LLM": {"depth": 0}}).items()
}
TEXT_ABLATIONS = {label: replace(PAPER, **change) for label, change in CHANGES.items()} | {
    "geography as text": replace(PAPER, gcim=False, pam=False, geography_as_text=True),
    "LLM4POI": replace(LLM4POI, similar_checkins=6),
    "LLM4POI without similarity": replace(LLM4POI, similar_checkins=0),
}


def ablation(family: str, label: str) -> str:
    return f"{family}-{label.lower().replace(' ', '-')}"


def trained_on(city: str) -> str:
    """The model that has seen one city, and has no PAM."""
    return ablation("pointer", "no PAM") if city == "nyc" else f"only-{city}"


RUNS = {
    "no-llm": Run(SHIPPED_CITIES, replace(POINTER, depth=0)),
    "left-out": Run(tuple(city for city in SHIPPED_CITIES if city != LEFT_OUT), POINTER),
    **{trained_on(city): Run((city,), replace(ONE_CITY, pam=False)) for city in CITIES},
    **{ablation("pointer", label): Run(("nyc",), settings) for label, settings in POINTER_ABLATIONS.items()},
    **{ablation("text", label): Run(("nyc",), settings) for label, settings in TEXT_ABLATIONS.items()},
}
