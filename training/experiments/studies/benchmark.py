"""The published benchmark: the main table, paired comparisons, other cities, and what each model cost."""

from typing import Any

import numpy as np

from galm.checkpoint import Checkpoint
from galm.paths import CHECKPOINTS
from training.evaluation import published
from training.evaluation.formats import estimate
from training.evaluation.results import calibration_error
from training.experiments.models import FP32, base_of
from training.experiments.runs import AS_WRITTEN, CITIES, LEFT_OUT, LLMS, TEXT_MODELS, VALIDATION, trained_on
from training.experiments.study import (
    Measurement,
    Row,
    Study,
    difference,
    figures,
    plot,
    row,
    row_per_model,
    with_interval,
)
from training.experiments.workspace import Workspace

MATCHED = {"max_history": 50, "trajectory_end": "unknown"}  # about what a text model's prompt tells it


def accuracy(workspace: Workspace, model: str, label: str, options: dict[str, Any]) -> Measurement:
    results = workspace.results(model, **options)
    found, (low, high) = results.figures(), results.interval(results.metrics["acc@1"]) or (0, 1)
    timeless = (
        "" if base_of(model) in TEXT_MODELS else with_interval(workspace.results(model, **options, time="unknown"))
    )
    confidence = results.records["top_probabilities"][:, 0]
    draws = np.random.default_rng(0).random((1000, len(confidence))) < confidence
    by_chance = np.mean([calibration_error(confidence, hits) or 0 for hits in draws])
    calibration = f"{found['calibration_error']:.3f} ({by_chance:.3f} by chance)"
    numbers = {"acc@1": found["acc@1"], "low": low, "high": high, "mrr": found["mrr"], "queries": found["queries"]}
    numbers = {name: round(value, 4) for name, value in numbers.items()}
    return Measurement(
        [with_interval(results), timeless, *figures(results, "acc@5", "acc@10", "mrr"), calibration],
        {"measured here": [[label, numbers["acc@1"], numbers["low"], numbers["high"]]]},
        {} if options or model in AS_WRITTEN else numbers,
    )


def published_row(name: str) -> Row:
    cells = [estimate(published.NYC[column].get(name)) for column in ("known", "unknown")]
    return Row(f"{name} (published)", [], lambda _: Measurement([*cells, "", "", "", ""]))


MAIN = Study(
    "Accuracy in New York",
    "The last check-in of each test trajectory, predicted from the person's training check-ins and the trajectory so "
    "far. The figures after the two Acc@1 columns are with the time given. The LLMs run in NF4; the two that write ids "
    "rank ten places, so their MRR counts no further. Calibration error is the gap between the top prediction's "
    "probability and its accuracy, over ten bins; beside it is what chance alone would give with exact probabilities. "
    "A model `as-written` is the text model's own adapter without its rescoring head. "
    "ROS's figure was read second-hand.",
    ["Model", "Acc@1, time given", "Acc@1, time unknown", "Acc@5", "Acc@10", "MRR", "Calibration error"],
    [
        *(
            row(model, [model], accuracy, model, model, {})
            for model in ("habit", "markov", "fpmc", "sequential", *AS_WRITTEN, *LLMS)
        ),
        row("ga-llm, matched", ["ga-llm"], accuracy, "ga-llm", "ga-llm, matched", MATCHED),
        *(published_row(name) for names in published.NYC.values() for name in names),
    ],
    plot("bar", "Model", "Acc@1, time given"),
    conditions=[
        "The headline is given the time of the visit to predict, as the published GA-LLM, LLM4POI and ROTAN are; "
        "GETNext, STHGCN and MTNet are not, so compare those with the figure for an unknown time.",
        "Against the two text models, `ga-llm` has more training cities, the city's statistics, and the knowledge that "
        f"each query ends a trajectory. Its matched row has only the latest {MATCHED['max_history']} check-ins and "
        "lacks that knowledge. The text models' prompts hold about as many, but their rescoring heads read up to 600.",
        "The text models run all of the backbone's layers, and `ga-llm` only the first few.",
    ],
)


def pair(first: str, second: str, label: str, options: dict[str, Any], first_options: dict | None = None) -> Row:
    def measure(workspace: Workspace) -> Measurement:
        ours, theirs = workspace.results(first, **options, **first_options or {}), workspace.results(second, **options)
        a, b = (results.metrics["acc@1"].mean() for results in (ours, theirs))
        relative = f"{a / b - 1:+.1%}" if b else ""
        return Measurement([f"{len(ours.queries):,}", f"{a:.3f}", f"{b:.3f}", difference(ours, theirs), relative])

    return Row(label, [first, second], measure)


NO_LLM = "ga-llm against the same model with no LLM"
PAIRS = Study(
    "Head to head",
    "Acc@1 on New York test unless a row says otherwise, paired query by query, with intervals over trajectories. "
    "Validation uses every check-in that has a predecessor in its trajectory. The model with no LLM has the same data, "
    "settings and word embeddings, and none of the backbone's layers. One training seed each.",
    ["Comparison", "Queries", "First", "Second", "Difference", "Relative"],
    [
        pair("ga-llm", "llm4poi", "ga-llm against llm4poi", {}),
        pair("ga-llm", "llm4poi", "ga-llm, matched, against llm4poi", {}, MATCHED),
        pair("ga-llm-paper", "llm4poi", "ga-llm-paper against llm4poi", {}),
        pair("ga-llm-paper", "ga-llm-as-written", "ga-llm-paper against ga-llm-as-written", {}),
        pair("ga-llm-as-written", "llm4poi-as-written", "ga-llm-as-written against llm4poi-as-written", {}),
        pair("ga-llm", "habit", "ga-llm against habit", {}),
        pair("ga-llm", "no-llm", f"{NO_LLM}, on validation", VALIDATION),
        pair("ga-llm", "no-llm", NO_LLM, {}),
        pair("ga-llm", FP32, "ga-llm in NF4 against fp32", {}),
        pair("left-out", "habit", f"ga-llm that never saw {CITIES[LEFT_OUT]} against habit, there", {"city": LEFT_OUT}),
    ],
)
TEXT_QUERIES: dict[str, Any] = VALIDATION | {"limit": 3000}


def text_pair(workspace: Workspace, first: str, second: str) -> Measurement:
    ours, theirs = (workspace.results(model, **TEXT_QUERIES) for model in (first, second))
    differences = [difference(ours, theirs, metric) for metric in ("acc@1", "acc@5", "mrr")]
    return Measurement([*figures(ours, "acc@1"), *figures(theirs, "acc@1"), *differences])


TEXT_VALIDATION = Study(
    "The text models on validation",
    f"A seeded sample of {TEXT_QUERIES['limit']:,} of New York's validation check-ins that have a predecessor in their "
    "trajectory, paired query by query. Both rescoring heads had the same design, examples and steps; only "
    "`ga-llm-paper`'s reads GPS and POI tokens. That design, and two weights for each model, were chosen on "
    "validation, these queries included, which favours the models with a head a little.",
    ["Comparison", "First, Acc@1", "Second, Acc@1", "Difference in Acc@1", "In Acc@5", "In MRR"],
    [
        row(f"{first} against {second}", [first, second], text_pair, first, second)
        for first, second in (
            ("ga-llm-paper", "llm4poi"),
            ("ga-llm-paper", "llm4poi-as-written"),
            ("ga-llm-paper", "ga-llm-as-written"),
            ("llm4poi", "llm4poi-as-written"),
            ("ga-llm-as-written", "llm4poi-as-written"),
        )
    ],
)


def in_each_city(workspace: Workspace, model: str) -> Measurement:
    return Measurement([figures(workspace.results(model, city), "acc@1")[0] for city in CITIES])


CROSS_CITY_MODELS = {
    "habit": "habit",
    **{f"{model}, trained on New York": model for model in TEXT_MODELS},
    **{f"ga-llm without PAM, trained on {name}": trained_on(city) for city, name in CITIES.items()},
    f"ga-llm, trained on all but {CITIES[LEFT_OUT]}": "left-out",
    "ga-llm, trained on all": "ga-llm",
}
CROSS_CITY = Study(
    "From one city to another",
    "Test Acc@1, on about 1,440 queries in each city. Tokyo and California are partial sets, so they are not "
    "comparable with published figures. In a city that it never saw, a model has no POI vectors; `ga-llm` and "
    "LLM4POI's retrieval still read that city's training check-ins from the store.",
    ["Model", *CITIES.values()],
    [row(label, [model], in_each_city, model) for label, model in CROSS_CITY_MODELS.items()],
)


def cost(workspace: Workspace, model: str) -> Measurement:
    training = Checkpoint.open(CHECKPOINTS / model).training
    seconds = training["tuning"]["seconds"] + training["alignment_seconds"]
    tokens = workspace.results(model).records["tokens"].mean()
    sizes = [str(workspace.predictor(model).facts.depth), f"{tokens:.0f}", f"{training['tuning']['examples']:,}"]
    return Measurement([*sizes, f"{seconds:.0f} s, {training['hardware']}"])


EFFICIENCY = Study(
    "What each model costs",
    "Prompt tokens are the mean over New York's test queries. Training time is alignment and tuning, without the POI "
    "vectors or a rescoring head. The text models shared their GPU among nine runs.",
    ["Model", "Layers", "Prompt tokens", "Training examples", "Training time"],
    row_per_model(LLMS, cost),
)
