"""A small head that rescores the ids in a text model's beam by each place's own tokens.

In a prompt, a line's GPS token follows its id, so the LLM can copy an id without seeing where that place is. Here each
place of the beam is compared with the latest check-ins, and with attention mixes of all earlier ones.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from galm.data.query import Example, Query, Question
from galm.model.city_tensors import CityTensors
from galm.model.gcim import FREQUENCIES, bit_plane_features
from galm.model.pointer.histories import Histories
from galm.model.pointer.layers import INPUT_GAIN, bounded
from galm.model.pointer.ragged import pick, reshared, total
from galm.model.pointer.time_features import TIME_OF_WEEK, span, time_of_week
from galm.model.pointer.visit_features import VISIT_FEATURES, Pairs
from galm.model.text.decoding import best
from galm.model.text.head import FEWEST_BEAMS
from galm.settings import Settings

# What a prompt's text says of a visit. None of these knows where a place is.
TEXT_FEATURES = (
    *("age", "steps_back", "in_trajectory", "hours_apart", "same_hour", "same_weekday", "same_part_of_week"),
    *("gap", "gap_against_wait", "is_here", "same_last_place"),
)
LATEST = 3  # check-ins with which a place is compared one by one
VOTES, MIXES = 4, 2
BANDS = 4  # of the GPS token's frequencies, from streets to boroughs
WIDTH = 48
SMALLEST_SHARE = 1e-3


def mlp(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, outputs)
    )


class Rescorer(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.architecture, self.inference = settings.architecture, settings.inference
        kinds = 1 + BANDS * self.architecture.gcim + self.architecture.pam
        self.attention = mlp(len(TEXT_FEATURES) + 1 + 2 * kinds, VOTES)
        self.score = mlp((LATEST + MIXES) * kinds + 2 * LATEST + VOTES + TIME_OF_WEEK, 1)
        nn.init.zeros_(self.score.get_parameter("4.weight"))  # an untrained head keeps the beam's order

    def tokens(self, city: CityTensors, pois: Tensor) -> list[Tensor]:
        """[POIs, any width] each, of length 1: category words, each band of the GPS token, and the POI's vector."""
        tokens = [normalize(city.category_words[city.categories[pois]])]
        if self.architecture.gcim:
            bands = bit_plane_features(city.tiles[pois]).view(len(pois), 2, BANDS, FREQUENCIES // BANDS)
            tokens += [normalize(band.flatten(1)) for band in bands.unbind(2)]
        if self.architecture.pam:
            vectors, rows = city.part.graph_vectors if city.part else None, city.vector_rows
            absent = torch.zeros(len(pois), 1, device=city.device)
            tokens.append(absent if vectors is None or rows is None else normalize(vectors[rows[pois]]))
        return tokens

    def forward(self, pairs: Pairs, question: Tensor, poi: Tensor) -> Tensor:
        """A score for each candidate, which is a question and a POI."""
        histories, questions = pairs.histories, len(pairs.histories.current)
        latest = torch.stack([histories.earlier(histories.current, steps)[0] for steps in range(LATEST)], 1)
        distinct, inverse = torch.cat([pairs.visited_poi, poi]).unique(return_inverse=True)
        visited, candidate = inverse.tensor_split([len(pairs.visited_poi)])
        tokens, latest_rows = self.tokens(pairs.city, distinct), torch.searchsorted(distinct, histories.pois[latest])
        recent = [table[latest_rows] for table in tokens]

        # A visit gets attention by its time, and by how like the current place it is, and the place before it.
        like_here = [
            (pick(table, visited) * pick(anchors[:, 0], pairs.visited_question)).sum(-1)
            for table, anchors in zip(tokens, recent, strict=True)
        ]
        like = pick(torch.stack(like_here, -1), pairs.visited)
        text = torch.stack([*(VISIT_FEATURES[name](pairs).float() for name in TEXT_FEATURES), pairs.wait], -1)
        votes = bounded(self.attention(INPUT_GAIN * torch.cat([text, like, pick(like, pairs.previous)], -1))).exp()
        shares = (
            total(votes, pairs.visited, len(visited)) / total(votes, pairs.question, questions)[pairs.visited_question]
        )
        cells = total(shares, pairs.visited_question * len(distinct) + visited, questions * len(distinct))
        own_shares = pick(cells, question * len(distinct) + candidate)

        likeness = []
        for table, anchors in zip(tokens, recent, strict=True):
            mixes = [
                nn.functional.embedding_bag(visited, table, pairs.visited_starts, mode="sum", per_sample_weights=share)
                for share in shares.T[:MIXES].contiguous()
            ]
            place = pick(table, candidate)[..., None]
            likeness += [(pick(each, question) @ place)[..., 0] for each in (anchors, torch.stack(mixes, 1))]
        moment = torch.cat([span(histories.at[:, None] - histories.times[latest]), time_of_week(histories.at) / 4], -1)
        same = histories.pois[latest][question] == poi[:, None]
        inputs = [*likeness, same, (own_shares + SMALLEST_SHARE).log() / 4, pick(moment, question)]
        return self.score(INPUT_GAIN * torch.cat(inputs, -1))[:, 0]

    def rescore(self, city: CityTensors, queries: Sequence[Query], beams: np.ndarray) -> np.ndarray:
        """[queries, POIs] probabilities, zero outside the beam.

        The LLM's ten likeliest places share their total anew, and the rest stay as they are. So neither a filter nor
        a wider beam changes a place's probability.
        """
        latest = [query.latest(self.architecture.memory) for query in queries]
        pairs = Pairs(Histories(city, [Example(q.pois, q.times, [Question(len(q.pois), q.at)]) for q in latest]))
        table = torch.as_tensor(beams, device=city.device).clone()
        question, poi = best(table.log(), FEWEST_BEAMS).nonzero().T
        scores = self.inference.rescoring_weight * bounded(self(pairs, question, poi))
        written = table[question, poi]
        weights = written**self.inference.beam_weight * scores.exp()
        table[question, poi] = reshared(written, weights, question, len(table))
        return table.cpu().numpy()
