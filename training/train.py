"""From cities to a checkpoint: POI vectors, the two alignment stages, then LoRA tuning."""

import json
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from torch import Tensor, nn

from galm.checkpoint import Checkpoint, save_checkpoint
from galm.data.city import City
from galm.errors import GalmError
from galm.files import write_whole
from galm.model.backbone import Backbone, best_device
from galm.model.model import Model
from galm.paths import CHECKPOINT_FILE, CURVE_FILE
from galm.predictors.llm import LanguagePredictor, sketch
from galm.settings import Settings
from training.alignment import KINDS, align
from training.card import model_card
from training.curve import Curve
from training.evaluation.evaluate import rank_queries
from training.evaluation.queries import Protocol, select_queries
from training.examples import batch_size, plan
from training.folds import Folds
from training.hardware import hardware
from training.loop import Schedule, fit
from training.rescoring import train_rescorer
from training.training_city import TrainingCity
from training.vectors import fingerprint


def training_backbone(settings: Settings) -> Backbone:
    PartialState(cpu=not torch.cuda.is_available())  # under `accelerate launch`, joins the others and picks a GPU
    torch.backends.cuda.matmul.allow_tf32 = True
    precision = "NF4" if settings.training.keep_quantized else "dequantized"
    return Backbone(settings.architecture.backbone, precision, best_device(), training=True)


def fresh_model(settings: Settings) -> Model:
    backbone = training_backbone(settings)
    torch.manual_seed(settings.training.seed)
    model = Model(settings, backbone).train()
    if settings.training.keep_quantized and model.encoder.llm is not None:
        model.encoder.llm.activation_checkpointing_enable({"use_reentrant": False})
    return model


def validator(model: Model, city: TrainingCity) -> Callable[[], dict] | None:
    """Gives the model's present figures on the city's validation queries. They are only reported."""
    try:
        queries = select_queries(city.city, Protocol("val", limit=model.settings.training.validation_queries))
    except GalmError:  # none are wanted, or the city has none
        return None

    def validate() -> dict:
        figures = rank_queries(LanguagePredictor("validating", model.eval(), [city.part]), queries).figures()
        model.train()
        return figures

    return validate


def linear_maps(model: Model, weights: Mapping[str, nn.Parameter]) -> list[str]:
    """The names of those among `weights` that are a linear layer's matrix."""
    layers = {id(part.weight) for part in model.modules() if isinstance(part, nn.Linear) and part.out_features > 1}
    return [name for name, weight in weights.items() if id(weight) in layers]


def tune(
    model: Model,
    cities: Sequence[TrainingCity],
    shared: Mapping[str, nn.Parameter],
    size: int,
    progress: Path | None = None,
    curve_file: Path | None = None,
) -> dict[str, Any]:
    """Fit `shared` and the cities' parts to predict next places, and return what that took."""
    training, processes = model.settings.training, PartialState()
    batches = plan([city.city for city in cities], model.settings, max(size, processes.num_processes))

    def loss_at(step: int) -> tuple[Tensor, Tensor]:
        batch = batches[step]
        city, draws = cities[batch.city], batch.draws[processes.process_index :: processes.num_processes]
        examples = [draw.example(city.city, training.thinning) for draw in draws]
        nothing = torch.zeros((), device=model.backbone.device)
        return model(city.tensors_for(batch), examples) if examples else (nothing, nothing)

    schedule = Schedule(
        len(batches),
        training.learning_rate,
        training.seed,
        training.warmup_steps,
        training.decay,
        training.weight_decay,
        training.average,
        linear_maps(model, shared) if training.muon else (),
    )
    weights = {**shared, **dict(nn.ModuleList(city.part for city in cities).named_parameters("parts"))}
    curve = Curve(curve_file, len(batches), validator(model, cities[0])) if curve_file else None
    seconds = fit("tuning", weights, loss_at, schedule, progress, curve)
    draws = [draw for batch in batches for draw in batch.draws]
    counts = {"steps": len(batches), "examples": len(draws), "questions": sum(len(d.asked.current) for d in draws)}
    return counts | {"seconds": round(seconds, 1)}


def source(city: City, vectors: Path | None) -> dict[str, Any]:
    """What a checkpoint records of a city that it was trained on."""
    return {
        "name": city.name,
        "simulated": city.simulated,
        "check_ins": int(city.train.sum()),
        "fingerprint": fingerprint(city),
        "until": str(city.checkins["utc_time"][city.train].max()),
        "sketch": sketch(city),
        "vectors": sha256(vectors.read_bytes()).hexdigest()[:16] if vectors else None,
    }


def train(
    cities: Sequence[City],
    settings: Settings,
    out: Path,
    command: str = "",
    vectors: Mapping[str, Path] | None = None,
    cache: Path | None = None,
) -> None:
    """Write a checkpoint to `out`. The same call resumes a run that was killed, and leaves a finished one alone."""
    vectors = vectors or {}
    sources = [source(city, vectors.get(city.name)) for city in cities]
    if (out / CHECKPOINT_FILE).exists():
        finished = Checkpoint.open(out)
        if (finished.settings, finished.training["cities"]) != (settings, sources):
            raise GalmError(f"{out} already holds another checkpoint; choose a new folder.")
        return
    for city in cities:
        Folds.of(city, settings.training)  # refuses a city that is too small, before anything slow

    progress = out / ".progress" / sha256(json.dumps([settings.model_dump(), sources]).encode()).hexdigest()[:16]
    model, started = fresh_model(settings), time.monotonic()
    prepared = [TrainingCity.of(city, model, cache or progress, vectors.get(city.name)) for city in cities]
    record: dict[str, Any] = {"command": command, "hardware": hardware(), "processes": PartialState().num_processes}
    record["preparation_seconds"] = round(time.monotonic() - started, 1)
    stages = {kind: align(model, prepared, kind, progress) for kind in KINDS}
    record |= {"alignment": stages, "alignment_seconds": sum(stage.get("seconds", 0) for stage in stages.values())}
    size = batch_size(cities, settings)
    record["tuning"] = tune(model, prepared, model.trained(), size, progress / "tuning.safetensors", out / CURVE_FILE)
    if model.rescorer is not None:
        record["rescoring"] = train_rescorer(model, cities, [city.part for city in prepared], progress)

    if PartialState().is_main_process:
        record["cities"] = sources
        write_whole(out / "README.md", model_card(settings, record).encode())
        save_checkpoint(out, model, {city.city.name: city.part for city in prepared}, record)
        shutil.rmtree(out / ".progress", ignore_errors=True)
    PartialState().wait_for_everyone()
