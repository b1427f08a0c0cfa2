"""What the two alignment stages achieve."""

import numpy as np

from galm.checkpoint import Checkpoint
from galm.predictors.llm import LanguagePredictor
from galm.settings import PRESETS
from training.alignment import CHECKED_POIS, KINDS, Spelling
from training.experiments.study import Measurement, Study, row
from training.experiments.workspace import Workspace

TRAINING = PRESETS["ga-llm-paper"].training


def cells(found: dict[str, float]) -> Measurement:
    return Measurement([f"{found['median_error_km']:,.1f}", f"{found['ids_spelled']:.1%}"])


def after_the_stages(workspace: Workspace, run: str) -> Measurement:
    stages = Checkpoint.open(workspace.train(run)).training["alignment"]
    return cells(stages["gps"] | stages["poi"])


def as_shipped(workspace: Workspace, model: str) -> Measurement:
    predictor, city = workspace.predictor(model), workspace.city("nyc")
    assert isinstance(predictor, LanguagePredictor)
    spelling, tensors = Spelling(predictor.model), predictor.cities.tensors(city)
    gps, poi = (spelling.achieved(city, tensors, kind, workspace.limit or CHECKED_POIS) for kind in KINDS)
    return cells(gps | poi)


def guessing(workspace: Workspace) -> Measurement:
    city = workspace.city("nyc")
    positions = city.positions[: city.known]
    km = np.linalg.norm(positions - np.median(positions, axis=0), axis=-1)
    return Measurement([f"{np.median(km):,.1f}", f"{1 / city.known:.2%}"])


ALIGNMENT = Study(
    "What the alignment stages achieve",
    f"The LLM is shown one token, and spells that place's coordinates or its id unaided, for {CHECKED_POIS} of New "
    "York's training POIs. The first row is a new run of the `ga-llm-paper` preset, before any tuning: "
    f"{TRAINING.alignment_steps} steps of {TRAINING.alignment_batch} places through the LLM in each stage. The shipped "
    "model was aligned as in the paper, with other wording, and then tuned; its stages were not measured at the time.",
    ["Tokens", "Median error of the coordinates, km", "Ids spelled"],
    [
        row("aligned by digit codes", ["alignment"], after_the_stages, "alignment"),
        row("shipped ga-llm-paper", ["ga-llm-paper"], as_shipped, "ga-llm-paper"),
        row("guessing the city's centre, and any id", [], guessing),
    ],
)
