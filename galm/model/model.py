"""The one model class: an encoder, and a head that either points at a place or writes its id."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from galm.data.query import Example, Query
from galm.data.ranking import Ranking
from galm.model.backbone import Backbone
from galm.model.city_part import CityPart
from galm.model.city_tensors import CityTensors
from galm.model.encoder import Encoder
from galm.model.pam import PAM
from galm.model.pointer.head import PointerHead
from galm.model.rescorer import Rescorer
from galm.model.text.head import GenerativeHead
from galm.settings import Settings


class Model(nn.Module):
    """Everything that cities share. A city's own weights, its `CityPart`, arrive with its tensors."""

    def __init__(self, settings: Settings, backbone: Backbone) -> None:
        super().__init__()
        self.settings, self.backbone = settings, backbone
        self.encoder = Encoder(settings.architecture, backbone)
        self.head: PointerHead | GenerativeHead = (PointerHead if settings.architecture.pointer else GenerativeHead)(
            settings, backbone
        ).to(backbone.device)
        self.rescorer = Rescorer(settings).to(backbone.device) if settings.architecture.rescoring else None

    def trained(self) -> dict[str, nn.Parameter]:
        """Every weight that is not the backbone's."""
        weights = self.named_parameters()
        return {name: weight for name, weight in weights if "lora_" in name or not name.startswith("encoder.llm.")}

    def new_part(self, keys: Tensor, vectors: Tensor | None) -> CityPart:
        """For the POIs with these keys. `vectors` has a zero row before theirs."""
        if vectors is None:
            return CityPart(keys, None, None).to(self.backbone.device)
        pam = PAM(vectors, self.backbone.width, self.settings.architecture.poi_tokens)
        return CityPart(keys, pam, self.head.poi_query(vectors.shape[1])).to(self.backbone.device)

    def forward(self, city: CityTensors, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
        """The weighted sum of the targets' negative log-likelihoods, and the sum of the weights."""
        return self.head.loss(self.encoder, city, [e.latest(self.settings.architecture.memory) for e in examples])

    @torch.inference_mode()
    def rank(self, city: CityTensors, queries: Sequence[Query], candidates: int, top: int) -> list[Ranking]:
        """Rank the POIs numbered below `candidates`, or at least the best `top` of them."""
        rankings = self.head.rank(self.encoder, city, queries, candidates, top)
        if self.rescorer is None:
            return rankings
        table = self.rescorer.rescore(city, queries, np.stack([ranking.probabilities for ranking in rankings]))
        for query, ranking, row in zip(queries, rankings, table, strict=True):
            ranking.probabilities = row if query.allowed is None else row * query.allowed
        return rankings
