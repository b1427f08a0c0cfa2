"""A trained model on disk: safetensors and JSON, with no check-in in them.

checkpoint.json        format version, settings, and how it was trained
adapter.safetensors    LoRA
modules.safetensors    GCIM and the head
rescorer.safetensors   a text model's rescoring head, if it has one
cities/*.safetensors   one part a city: its POIs as hashes, and their vectors and PAM
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from torch import nn

from galm.checkpoint.migrations import PART_WEIGHTS, SHARED_WEIGHTS, renamed, stored_settings
from galm.checkpoint.weights import copy_weights, read_weights, write_weights
from galm.errors import GalmError
from galm.files import write_whole
from galm.model.backbone import Backbone
from galm.model.city_part import CityPart
from galm.model.model import Model
from galm.paths import CHECKPOINT_FILE, adapted_parts, part_file
from galm.settings import Settings

FORMAT = 3
TUNED_FILES = ("adapter.safetensors", "modules.safetensors")


def weight_files(model: Model) -> dict[str, dict[str, nn.Parameter]]:
    """The shared weights, by the file that holds them."""
    files: dict[str, dict[str, nn.Parameter]] = {name: {} for name in TUNED_FILES}
    for name, weight in model.trained().items():
        file = "adapter" if "lora_" in name else "rescorer" if name.startswith("rescorer.") else "modules"
        files.setdefault(f"{file}.safetensors", {})[name] = weight
    return files


def save_checkpoint(
    folder: Path, model: Model, parts: Mapping[str, CityPart], training: dict[str, Any], tuned: Path | None = None
) -> None:
    """The JSON goes last, so a folder that has it is complete.

    The tuned weights of the checkpoint `tuned` are copied byte for byte, so that parts adapted for it still fit.
    """
    for name, weights in weight_files(model).items():
        if tuned and name in TUNED_FILES:
            write_whole(folder / name, (tuned / name).read_bytes())
        else:
            write_weights(folder / name, weights)
    for city, part in parts.items():
        write_weights(folder / "cities" / part_file(city), part.state_dict())
    record = {
        "format": FORMAT,
        "settings": model.settings.model_dump(),
        "backbone_fingerprint": model.backbone.fingerprint,
        "parts": [part_file(city) for city in parts],
        "training": training,
    }
    write_whole(folder / CHECKPOINT_FILE, json.dumps(record, indent=1).encode() + b"\n")


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    settings: Settings
    backbone_fingerprint: str
    parts: list[str]
    training: dict[str, Any]

    @classmethod
    def open(cls, folder: Path) -> "Checkpoint":
        try:
            record = json.loads((folder / CHECKPOINT_FILE).read_bytes())
            if record["format"] > FORMAT:
                raise GalmError(f"{folder} has checkpoint format {record['format']}; upgrade galm to open it.")
            settings = stored_settings(record["settings"], record["format"])
            return cls(folder, settings, record["backbone_fingerprint"], record["parts"], record["training"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise GalmError(f"{folder / CHECKPOINT_FILE} is missing or damaged. ({error})") from error

    @property
    def adapted_folder(self) -> Path:
        """Where `galm adapt` keeps the user's own city parts. They fit these weights and no others."""
        return adapted_parts() / sha256((self.folder / "modules.safetensors").read_bytes()).hexdigest()[:16]

    def model(self, backbone: Backbone) -> Model:
        if backbone.fingerprint != self.backbone_fingerprint:
            raise GalmError(f"{self.folder} was trained for another backbone than the {backbone.name} that is loaded.")
        model = Model(self.settings, backbone)
        stored = {name: w for file in weight_files(model) for name, w in read_weights(self.folder / file).items()}
        complaint = f"The weights in {self.folder} do not fit its settings."
        copy_weights(renamed(stored, SHARED_WEIGHTS), model.trained(), complaint)
        return model.eval()


def read_part(path: Path, model: Model) -> CityPart:
    stored, complaint = renamed(read_weights(path), PART_WEIGHTS), f"{path} is not a city part of this model."
    if "keys" not in stored:
        raise GalmError(complaint)
    part = model.new_part(stored["keys"], stored.get("pam.vectors"))
    if "graph_vectors" in stored:
        part.graph_vectors = stored["graph_vectors"].to(model.backbone.device)
    if part.poi_query is None:  # format 1 stored one for the generative head too, which never read it
        stored = {name: weight for name, weight in stored.items() if not name.startswith("poi_query.")}
    copy_weights(stored, part.state_dict(), complaint)
    return part
