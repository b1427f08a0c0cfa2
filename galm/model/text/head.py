"""The generative head, as in GA-LLM and LLM4POI: the LLM reads check-ins as text, and writes the next POI's id."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from galm.data.city import City
from galm.data.query import Example, Query
from galm.data.ranking import Ranking
from galm.model.backbone import Backbone
from galm.model.city_tensors import CityTensors
from galm.model.encoder import Encoder
from galm.model.text.decoding import beam_search, spelling_loss
from galm.model.text.prompt import Text, TextPrompt, id_digits
from galm.model.text.retrieval import Retriever, retrieval_key
from galm.model.trajectory_index import TrajectoryIndex
from galm.settings import Settings

FEWEST_BEAMS, MOST_BEAMS = 10, 200
QUESTION_WEIGHT = 4.0  # of a prompt's own question, against each id in its history


class GenerativeHead(nn.Module):
    """It has no weights: the backbone's own output embeddings score the digits."""

    def __init__(self, settings: Settings, backbone: Backbone) -> None:
        super().__init__()
        self.architecture = settings.architecture
        backbone.check_writing(self.architecture.prompt_tokens)
        self.prompt = TextPrompt(self.architecture, backbone)
        self.retriever = Retriever(self.prompt) if self.architecture.similar_checkins else None

    def poi_query(self, vector_width: int) -> None:
        return None

    def index(self, city: City, rows: np.ndarray) -> dict[str, Any]:
        return {"trajectories": TrajectoryIndex(city, rows)} if self.retriever else {}

    def texts(self, city: CityTensors, queries: Sequence[Query]) -> list[tuple[Text, list[np.ndarray]]]:
        """Each query's prompt, and the similar trajectories in it."""
        similar = self.retriever.similar(city, queries) if self.retriever else [[] for _ in queries]
        return [self.prompt.build(city, query, found) for query, found in zip(queries, similar, strict=True)]

    def forward(self, encoder: Encoder, city: CityTensors, texts: Sequence[Text]) -> Tensor:
        """[texts, length, width]: the LLM's input, with soft tokens in their places."""
        return self.prompt.embed(texts, partial(encoder.soft_tokens, city))

    def history_targets(self, text: Text, example: Example, similar: Sequence[np.ndarray]) -> list[tuple[int, int]]:
        """A terse line asks what the question asks, so the person's own lines are targets too. Two kinds are not.

        Lines from before the fold's cut have shaped the POI vectors, and may stand among the similar trajectories.
        The current trajectory chose those trajectories.
        """
        if self.architecture.prompt != "terse":
            return []
        own = text.ids[sum(map(len, similar)) :]
        current = len(retrieval_key(Query(example.pois, example.times, None)).pois)
        return own[max(0, len(own) - (len(example.pois) - example.before_cut)) : -current]

    def loss(self, encoder: Encoder, city: CityTensors, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
        """Each example has one question, on its whole history."""
        built = self.texts(city, [Query(e.pois, e.times, e.questions[-1].at) for e in examples])
        spots, weights = [], []
        for index, ((text, similar), example) in enumerate(zip(built, examples, strict=True)):
            history = self.history_targets(text, example, similar)
            text += self.prompt.fill("{id}", city, 0, example.questions[-1].target)
            spots += [(index, position, city.ids[poi]) for position, poi in [*history, text.ids[-1]]]
            weights += [1.0] * len(history) + [QUESTION_WEIGHT]
        hidden = encoder(self(encoder, city, [text for text, _ in built])).last_hidden_state
        ids, spots_tensor = (torch.tensor(values, device=city.device) for values in (np.sort(city.ids), spots))
        losses = spelling_loss(hidden, encoder.backbone.digit_logits, spots_tensor, id_digits(city), ids)
        return losses @ losses.new_tensor(weights), losses.new_tensor(sum(weights))

    def rank(
        self, encoder: Encoder, city: CityTensors, queries: Sequence[Query], candidates: int, top: int
    ) -> list[Ranking]:
        built = self.texts(city, [query.latest(self.architecture.memory) for query in queries])
        prompts = self(encoder, city, [text for text, _ in built])
        lengths = torch.tensor([len(text.tokens) for text, _ in built], device=city.device)
        ids = city.ids[:candidates]
        wanted = [ids if query.allowed is None else ids[query.allowed[:candidates]] for query in queries]
        every, *each = (torch.as_tensor(np.sort(numbers), device=city.device) for numbers in (ids, *wanted))
        beams, digits = min(max(top, FEWEST_BEAMS), MOST_BEAMS), id_digits(city)
        rescored = FEWEST_BEAMS * self.architecture.rescoring
        found, probabilities = beam_search(encoder, prompts, lengths, digits, every, each, beams, rescored)
        by_id = probabilities.new_zeros(len(queries), 10**digits).scatter_add(1, found, probabilities).cpu().numpy()
        return [
            Ranking(row, text.pieces, len(text.tokens), retrieved=similar, shown=[poi for _, poi in text.ids])
            for row, (text, similar) in zip(by_id[:, city.ids], built, strict=True)
        ]
