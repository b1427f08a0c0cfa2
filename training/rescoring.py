"""The last stage of a text model: its rescoring head, which learns without running the LLM.

The tuned LLM has seen every training answer, so its beams on them would be too good, and they take hours on a CPU. The
head learns on top of a small model of what a prompt's text says. It is left with what the text does not say.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from galm import catalog
from galm.checkpoint import Checkpoint, read_part, save_checkpoint
from galm.data.city import City
from galm.errors import GalmError
from galm.files import write_whole
from galm.model.city_part import CityPart
from galm.model.city_tensors import CityTensors
from galm.model.model import Model
from galm.model.pointer.histories import Histories
from galm.model.pointer.layers import bounded
from galm.model.pointer.ragged import pick, total
from galm.model.pointer.visit_features import VISIT_FEATURES, Pairs
from galm.model.rescorer import Rescorer, mlp
from galm.paths import CHECKPOINT_FILE
from galm.settings import Settings
from training.card import model_card
from training.examples import plan
from training.folds import Folds
from training.graph_vectors import graph_vectors
from training.hardware import hardware
from training.loop import Schedule, fit
from training.vectors import fingerprint

PROMPT_LINES = 40  # about
TALLIES = ("same_hour", "same_weekday_and_hour", "same_part_of_week", "age_of_hours", "same_last_place", "is_here")
BATCH, LEARNING_RATE = 32, 1e-2
EVERY_STEP = {"prompt": "compact", "num_targets": 4}  # as for the pointer, every check-in puts a question
SETTINGS = ("rescoring_epochs", "rescoring_weight", "beam_weight")


class PromptTallies(nn.Module):
    """Takes the LLM's place in training: it scores the places of the latest lines by counts of their visits."""

    def __init__(self) -> None:
        super().__init__()
        self.mlp = mlp(len(TALLIES) + 3, 1)

    def forward(self, pairs: Pairs) -> tuple[Tensor, Tensor]:
        """Which of the visited POIs stand in those lines, and their scores."""
        columns = [torch.ones_like(pairs.wait), 0.9**pairs.steps_back, *(VISIT_FEATURES[n](pairs) for n in TALLIES)]
        shown = torch.stack(columns, -1) * (pairs.steps_back < PROMPT_LINES)[:, None]
        tallies = total(shown, pairs.visited, len(pairs.visited_poi))
        waits = tallies.new_empty(len(tallies)).index_put_((pairs.visited,), pairs.wait)
        inside = tallies[:, 0].nonzero()[:, 0]
        return inside, self.mlp(torch.cat([(tallies + 0.05).log() / 2, waits[:, None]], -1)[inside])[:, 0]


def loss(rescorer: Rescorer, tallies: PromptTallies, histories: Histories) -> tuple[Tensor, Tensor]:
    """Of the tallies alone, and of the head on top of them. A target outside those lines does not count."""
    pairs, questions = Pairs(histories), len(histories.questions)
    inside, base = tallies(pairs)
    question, poi = pairs.visited_question[inside], pairs.visited_poi[inside]
    hit = poi == poi.new_tensor([asked.target for asked in histories.questions])[question]
    scores = torch.stack([bounded(base), bounded(base).detach() + bounded(rescorer(pairs, question, poi))], -1)
    log_p = scores - pick(total(scores.exp(), question, questions).log(), question)
    return -log_p[hit].sum(), hit.sum().float()


def add_graph_vectors(part: CityPart, city: City, settings: Settings) -> Tensor:
    """Give the part the vectors that the head reads, and return every fold's: [folds + 1, 1 + POIs, width]."""
    vectors = graph_vectors(city, Folds.of(city, settings.training), settings.training.seed).half().float()
    vectors = nn.functional.pad(vectors, (0, 0, 1, 0)).to(part.keys.device)
    part.graph_vectors = vectors[-1].clone()
    return vectors


def train_rescorer(
    model: Model, cities: Sequence[City], parts: Sequence[CityPart], progress: Path | None
) -> dict[str, Any]:
    """Fit `model.rescorer`, and return what that took."""
    settings, rescorer = model.settings, model.rescorer
    assert rescorer is not None
    tensors, vectors = [], []
    for city, part in zip(cities, parts, strict=True):
        tensors.append(CityTensors.of(city, model.backbone).with_part(part, np.arange(city.known)))
        vectors.append(add_graph_vectors(part, city, settings) if settings.architecture.pam else None)
    batches = plan(
        cities, settings.changed(**EVERY_STEP, rescoring=False, epochs=settings.training.rescoring_epochs), BATCH
    )
    torch.manual_seed(settings.training.seed)
    tallies = PromptTallies().to(model.backbone.device)

    def loss_at(step: int) -> tuple[Tensor, Tensor]:
        batch = batches[step]
        folds, then = vectors[batch.city], CityPart(parts[batch.city].keys, None, None)
        then.graph_vectors = folds[batch.fold] if folds is not None and batch.with_pam else None
        examples = [draw.example(cities[batch.city], 0).latest(settings.architecture.memory) for draw in batch.draws]
        return loss(rescorer, tallies, Histories(replace(tensors[batch.city], part=then), examples))

    weights = dict(nn.ModuleList([rescorer, tallies]).named_parameters())
    schedule = Schedule(len(batches), LEARNING_RATE, settings.training.seed, weight_decay=0.01)
    seconds = fit("rescoring", weights, loss_at, schedule, progress and progress / "rescoring")
    questions = sum(len(draw.asked.current) for batch in batches for draw in batch.draws)
    return {"steps": len(batches), "questions": questions, "seconds": round(seconds, 1), "hardware": hardware()}


def rescore(tuned: Checkpoint, cities: Sequence[City], out: Path, changes: Mapping[str, Any]) -> None:
    """Write `tuned` to `out` with a new rescoring head. Its other weights stay as they are."""
    if tuned.settings.architecture.pointer:
        raise GalmError("Only a text model has a beam to rescore.")
    if others := set(changes) - set(SETTINGS):
        raise GalmError(
            f"The adapter stays as it is, so {min(others)} cannot change. These can: {', '.join(SETTINGS)}."
        )
    sources = tuned.training["cities"]
    if [fingerprint(city) for city in cities] != [source["fingerprint"] for source in sources]:
        names = " ".join(source["name"] for source in sources)
        raise GalmError(
            f"The head needs the training rows that the checkpoint was tuned on, which are those of {names}."
        )
    if (out / CHECKPOINT_FILE).exists():
        raise GalmError(f"{out} already holds a checkpoint; choose a new folder.")

    model = tuned.model(catalog.shared_backbone(tuned.settings.backbone))
    model.settings = tuned.settings.changed(rescoring=True, **changes)
    torch.manual_seed(model.settings.training.seed)
    model.rescorer = Rescorer(model.settings).to(model.backbone.device)
    parts = [read_part(tuned.folder / "cities" / name, model) for name in tuned.parts]
    parts = parts or [model.new_part(torch.tensor(city.keys[: city.known]), None) for city in cities]  # as in format 1
    record = tuned.training | {"rescoring": train_rescorer(model, cities, parts, None)}
    write_whole(out / "README.md", model_card(model.settings, record).encode())
    save_checkpoint(out, model, {s["name"]: part for s, part in zip(sources, parts, strict=True)}, record, tuned.folder)
