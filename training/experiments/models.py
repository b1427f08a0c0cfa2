"""The studies' models by name: how each is loaded, and what tells one version of it from another."""

from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from galm import catalog
from galm.checkpoint import Checkpoint
from galm.model.backbone import Backbone
from galm.paths import CHECKPOINT_FILE, CHECKPOINTS
from galm.predictors.base import Predictor
from galm.predictors.llm import LanguagePredictor
from training.experiments.runs import AS_WRITTEN, RUNS
from training.models import load_model
from training.shuffled_tokens import with_shuffled_tokens

FP32 = "ga-llm-fp32"  # the shipped weights over the unquantised backbone
SHUFFLED = {"ga-llm-shuffled-gps": "gps", "ga-llm-shuffled-poi": "poi"}  # each place has another place's token
VARIANTS = dict.fromkeys([FP32, *SHUFFLED], "ga-llm") | AS_WRITTEN


class Version(NamedTuple):
    id: str
    description: str
    shipped: bool = True


def base_of(model: str) -> str:
    """The model whose weights this one uses."""
    return VARIANTS.get(model, model)


def load_shipped(model: str) -> Predictor:
    """Any model but those of `RUNS`."""
    if model not in VARIANTS:
        return load_model(model)
    checkpoint = Checkpoint.open(CHECKPOINTS / VARIANTS[model])
    backbone = checkpoint.settings.architecture.backbone
    if model == FP32:
        return LanguagePredictor.of(model, checkpoint, Backbone(backbone, "fp32"))
    intact = LanguagePredictor.of(model, checkpoint, catalog.shared_backbone(backbone))
    if model in AS_WRITTEN:
        intact.model.rescorer = None
        return intact
    return with_shuffled_tokens(intact, SHUFFLED[model])


def version(model: str) -> Version | None:
    """What a result file records of a model. None for a baseline, which has no checkpoint."""
    if model in RUNS:
        recipe = repr([RUNS[model].cities, RUNS[model].settings])
        return Version(sha256(recipe.encode()).hexdigest()[:8], "runs trained for this study", shipped=False)
    folder = CHECKPOINTS / model
    if not folder.is_dir():
        return None
    cities = ", ".join(city["name"] for city in Checkpoint.open(folder).training["cities"])
    return Version(checkpoint_digest(folder)[:8], f"trained on {cities}")


def checkpoint_digest(folder: Path) -> str:
    """Of its settings, its weights, and the parts that `galm adapt` made for it."""
    adapted = sorted(Checkpoint.open(folder).adapted_folder.glob("*.safetensors"))
    return files_digest([folder / CHECKPOINT_FILE, *sorted(folder.rglob("*.safetensors")), *adapted])


def files_digest(files: list[Path]) -> str:
    return sha256(b"".join(sha256(file.read_bytes()).digest() for file in files)).hexdigest()
