"""Whether the GPS and POI tokens carry what they are meant to, and whether the model uses it."""

from typing import Any

import numpy as np
import torch

from galm.data.city import City
from galm.predictors.base import Predictor
from galm.predictors.llm import LanguagePredictor
from training.evaluation.formats import estimate
from training.evaluation.results import mean
from training.experiments.models import SHUFFLED
from training.experiments.runs import SEEDS, TOKEN_STUDY, TOKEN_VARIANTS, VALIDATION, token_runs
from training.experiments.studies.questions import NEWCOMER_STEPS
from training.experiments.study import Measurement, Study, difference, figures, row, row_per_model
from training.experiments.workspace import Workspace

NEIGHBOUR_CITIES = {"nyc": "New York", "phoenix": "Phoenix"}
CANDIDATES = 1500  # POIs
TOKEN_QUERIES: dict[str, Any] = VALIDATION | {"history": "trip", "limit": 2500}


def neighbour_distances(workspace: Workspace, model: str | None) -> Measurement:
    """Without a model, the distance to the POI that really is nearest."""
    cells = []
    for city in map(workspace.city, NEIGHBOUR_CITIES):
        pois = np.random.default_rng(0).permutation(len(city.places))[:CANDIDATES]
        km = np.linalg.norm(city.positions[pois, None] - city.positions[pois], axis=-1)
        likeness = token_likeness(workspace.predictor(model), city, pois) if model else -km
        np.fill_diagonal(likeness, -np.inf)
        cells.append(f"{np.median(km[np.arange(len(pois)), likeness.argmax(1)]):.2f}")
    return Measurement(cells)


@torch.inference_mode()
def token_likeness(predictor: Predictor, city: City, pois: np.ndarray) -> np.ndarray:
    """[POIs, POIs] cosines between GPS tokens, without the part that they all share."""
    assert isinstance(predictor, LanguagePredictor) and predictor.model.encoder.gcim is not None
    tokens = predictor.model.encoder.gcim(predictor.cities.tensors(city).tiles[pois]).double()
    tokens = torch.nn.functional.normalize(tokens - tokens.mean(0))
    return (tokens @ tokens.T).cpu().numpy()


NEIGHBOURS = Study(
    "Do like GPS tokens lie close together?",
    f"Median km from a POI to the one whose GPS token is most like its own, among {CANDIDATES:,} POIs "
    "drawn at random. For `ga-llm-paper` it is the token in the prompt, not the one that its rescoring head reads. "
    "The checkpoints under the table list the cities that each model was trained on.",
    ["Model", *NEIGHBOUR_CITIES.values()],
    [
        *row_per_model(("ga-llm", "ga-llm-paper"), neighbour_distances),
        row("the true nearest POI", [], neighbour_distances, None),
    ],
)


def shuffled(workspace: Workspace, model: str) -> Measurement:
    results, intact = (workspace.results(name, **NEWCOMER_STEPS) for name in (model, "ga-llm"))
    change = difference(results, intact, "log_loss")
    return Measurement([*figures(results, "log_loss"), change, *figures(results, "acc@5", "new_place_acc@10")])


SHUFFLING = Study(
    "With the wrong tokens",
    "`ga-llm` on the newcomers' trips, when every place is given another place's token. Hand-made features, such as "
    "popularity, stay true. A model that relies on a kind of token gets a higher log-loss.",
    ["Tokens", "Log-loss", "Against intact", "Acc@5", "New places, Acc@10"],
    [
        row("intact", ["ga-llm"], shuffled, "ga-llm"),
        *(row(f"{kind.upper()} tokens shuffled", [model], shuffled, model) for model, kind in SHUFFLED.items()),
    ],
    needs_people=True,
)


def token_variant(workspace: Workspace, label: str) -> Measurement:
    variant, neither, both = (
        [workspace.results(run, **TOKEN_QUERIES) for run in token_runs(name)] for name in (label, "neither", "both")
    )

    def against(others: list, metric: str) -> str:
        pairs = [ours.difference(theirs, metric) for ours, theirs in zip(variant, others, strict=True)]
        values = np.ma.stack(pairs).mean(0)
        return (
            "" if others[0].model == variant[0].model else estimate(mean(values), variant[0].interval(values), "+.3f")
        )

    cells = []
    for metric in ("acc@10", "new_place_acc@10", "log_loss"):
        seeds = [results.metrics[metric].mean() for results in variant]
        cells += [f"{np.mean(seeds):.3f} ± {np.std(seeds, ddof=1):.3f}", against(neither, metric)]
    return Measurement([*cells, against(both, "log_loss")])


TOKENS = Study(
    "What the tokens give without hand-made features",
    "A narrower `ga-llm` with its hand-made features off, "
    f"trained on New York alone for {TOKEN_STUDY['epochs']} epochs with "
    f"{len(SEEDS)} seeds. It predicts a seeded sample of {TOKEN_QUERIES['limit']:,} validation check-ins, each from "
    "its own trajectory alone. Figures are the mean ± the standard deviation over seeds. Differences are paired by "
    "query and averaged over the seeds, so their intervals cover the choice of queries and not that of seeds. `both` "
    "is GCIM on bit planes with PAM. These people's training check-ins shaped the POI vectors, which favours PAM.",
    [
        "Tokens",
        "Acc@10",
        "Acc@10 against neither",
        "New places, Acc@10",
        "New places against neither",
        "Log-loss",
        "Log-loss against neither",
        "Log-loss against both",
    ],
    [
        row(label, [run for name in (label, "neither", "both") for run in token_runs(name)], token_variant, label)
        for label in TOKEN_VARIANTS
    ],
)
