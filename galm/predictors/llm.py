"""A checkpoint at work: the predictor behind every LLM's name."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
import torch

from galm.checkpoint import Checkpoint, read_part
from galm.data.city import City
from galm.data.query import Query
from galm.data.ranking import Piece, Ranking
from galm.model.backbone import PAUSE, Backbone
from galm.model.city_part import CityPart
from galm.model.model import Model
from galm.model.text.prompt import when
from galm.predictors.base import Facts, Pause, Predictor
from galm.predictors.prepared_cities import PreparedCities

SKETCH = 32
POINTER_BATCH, GPU_BATCH_TOKENS = 32, 50_000


def sketch(city: City) -> list[int]:
    """A few of a city's POI hashes, enough to recognise it under any name."""
    return np.sort(city.keys[: city.known])[:SKETCH].tolist()


class LanguagePredictor(Predictor):
    def __init__(
        self, name: str, model: Model, parts: Sequence[CityPart], checkpoint: Checkpoint | None = None
    ) -> None:
        self.name, self.model, self.checkpoint, self.cities = name, model, checkpoint, PreparedCities(model, parts)
        backbone, architecture = model.backbone, model.settings.architecture
        depth = backbone.depth if architecture.depth is None else min(architecture.depth, backbone.depth)
        self.facts = Facts(backbone.name, depth, backbone.depth, backbone.precision, backbone.device.type)
        self.fast = architecture.pointer
        self.predicts_time = self.fast and architecture.open_time
        self.batch_size = POINTER_BATCH if self.fast else 1
        if backbone.device.type == "cuda":
            self.batch_size = min(256, max(1, GPU_BATCH_TOKENS // architecture.prompt_tokens))

    @classmethod
    def of(cls, name: str, checkpoint: Checkpoint, backbone: Backbone) -> "LanguagePredictor":
        """The user's own parts come before the shipped ones, the newest first."""
        model = checkpoint.model(backbone)
        adapted = sorted(checkpoint.adapted_folder.glob("*.safetensors"), key=lambda path: -path.stat().st_mtime)
        paths = adapted + [checkpoint.folder / "cities" / part for part in checkpoint.parts]
        return cls(name, model, [read_part(path, model) for path in paths], checkpoint)

    def rank_batch(
        self, city: City, queries: Sequence[Query], top: int = 10, pause: Pause | None = None, benchmark: bool = False
    ) -> list[Ranking]:
        tensors, token = self.cities.as_known_to(city, queries, benchmark), PAUSE.set(pause)
        try:
            rankings = self.model.rank(tensors, queries, city.known if benchmark else len(city.places), top)
        finally:
            PAUSE.reset(token)
        return [
            replace(ranking, prompt=labelled(ranking.prompt, query, tensors.category_names))
            for query, ranking in zip(queries, rankings, strict=True)
        ]

    def trained_until(self, city: City) -> datetime | None:
        seen: list[dict[str, Any]] = self.checkpoint.training.get("cities", []) if self.checkpoint else []
        ends = [record["until"] for record in seen if np.isin(record["sketch"], city.base.keys).mean() >= 0.5]
        return max(map(datetime.fromisoformat, ends), default=None)

    @torch.inference_mode()
    def gcim_similarity(self, city: City, poi: int, others: np.ndarray) -> np.ndarray | None:
        if self.model.encoder.gcim is None:
            return None
        tokens = self.model.encoder.gcim(self.cities.tensors(city).tiles[np.append(others, poi)])
        tokens = tokens - tokens.mean(0)  # what all of a city's tokens share says nothing about likeness
        return torch.cosine_similarity(tokens[:-1], tokens[-1:]).cpu().numpy()


def labelled(prompt: list[Piece], query: Query, category_names: list[str]) -> list[Piece]:
    """The prompt, with words for its soft tokens. Tokens for whole check-ins stand for the query's latest."""
    shown = query.latest(sum(piece.kind == "checkin" for piece in prompt) or 1)
    checkins = (
        f"{when(time)} {category_names[poi]}" for poi, time in zip(shown.pois, shown.times.tolist(), strict=True)
    )
    return [
        Piece(text if kind == "text" else next(checkins) if kind == "checkin" else kind.upper(), kind)
        for text, kind in prompt
    ]
