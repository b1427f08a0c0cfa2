"""Fit a city's own part, its POI vectors and PAM projector, for a model whose other weights stay as they are."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from galm import catalog
from galm.checkpoint.weights import write_weights
from galm.data.city import City
from galm.errors import GalmError
from galm.paths import part_file
from galm.predictors.llm import LanguagePredictor
from training.alignment import align
from training.evaluation.evaluate import rank_queries
from training.evaluation.queries import Protocol, select_queries
from training.examples import plan
from training.rescoring import add_graph_vectors
from training.train import training_backbone, tune
from training.training_city import TrainingCity

STEPS, MOST_EPOCHS = 150, 3
BATCH_TOKENS = 1536
MOST_QUERIES = 3000


class Adaptation(NamedTuple):
    before: dict[str, Any]
    after: dict[str, Any]
    kept: bool


def adapt(city: City, model: str | Path = "ga-llm", vectors: Path | None = None, steps: int = STEPS) -> Adaptation:
    """Keep the new part in the user's folder if it ranks the city's validation check-ins better."""
    served = catalog.load(model)
    if not isinstance(served, LanguagePredictor) or not served.model.settings.architecture.pam:
        raise GalmError(f"{served.name} has no PAM, so there is nothing to adapt.")
    queries = select_queries(city, Protocol("val", targets="steps", limit=MOST_QUERIES))
    before = rank_queries(served, queries).figures()

    checkpoint = served.checkpoint
    assert checkpoint is not None
    learner = checkpoint.model(training_backbone(checkpoint.settings)).train().requires_grad_(False)
    batch = max(1, BATCH_TOKENS // checkpoint.settings.architecture.prompt_tokens)
    alignment_steps = min(checkpoint.settings.training.alignment_steps, steps // 4)
    settings = checkpoint.settings.changed(
        epochs=1, no_pam_share=0.0, average=0.9, warmup_steps=5, alignment_steps=alignment_steps, alignment_batch=64
    )
    learner.settings = settings.changed(epochs=min(MOST_EPOCHS, steps / len(plan([city], settings, batch))))
    with TemporaryDirectory() as cache:
        prepared = TrainingCity.of(city, learner, Path(cache), vectors)
    align(learner, [prepared], "poi", None)
    tune(learner, [prepared], {}, batch)
    if settings.architecture.rescoring:
        add_graph_vectors(prepared.part, city, settings)

    part = prepared.part.half().float()  # as it will be stored
    after = rank_queries(LanguagePredictor(served.name, served.model, [part]), queries).figures()
    kept = (after["acc@1"], after["mrr"]) > (before["acc@1"], before["mrr"])
    if kept:
        write_weights(checkpoint.adapted_folder / part_file(city.name), part.state_dict())
    return Adaptation(before, after, kept)
