"""The pointer head, after RepeatNet (Ren et al., AAAI 2019, arXiv:1812.02646).

    P(poi) = P(repeat) P(poi | repeat) + P(explore) P(poi | explore)

The repeat decoder scores the person's own places from their visits' votes, the explore decoder scores every other
place, and the gate weighs the two. docs/architecture.md has the equations.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from galm.data.city import City
from galm.data.query import Example, Query, Question
from galm.data.ranking import Piece, Ranking
from galm.errors import GalmError
from galm.model.backbone import Backbone
from galm.model.city_statistics import CheckinIndex, CityStatistics
from galm.model.city_tensors import CityTensors
from galm.model.encoder import Encoder
from galm.model.pointer.candidate_features import BASIC, CANDIDATE_FEATURES, GROUP_VOTES, Candidates, CandidateTables
from galm.model.pointer.context import ContextEncoder
from galm.model.pointer.days_off import days_off_factors
from galm.model.pointer.explore import IMPOSSIBLE, ExploreDecoder
from galm.model.pointer.features import Features
from galm.model.pointer.gate import Gate
from galm.model.pointer.histories import Histories
from galm.model.pointer.layers import CONTEXT
from galm.model.pointer.moment_features import MOMENT_FEATURES
from galm.model.pointer.prompt import OPENING, CompactPrompt
from galm.model.pointer.ragged import pick, reshared, total
from galm.model.pointer.repeat import RepeatDecoder
from galm.model.pointer.token_scores import TokenScores
from galm.model.pointer.visit_features import VISIT_FEATURES, Pairs
from galm.model.pointer.votes import POINTER, VisitVotes, Votes
from galm.model.pointer.when import BINS, WhenDecoder, at_likely_times, median_and_interval, shares, wait_bin
from galm.settings import Settings

WHEN_WEIGHT = 0.5  # of the time's loss beside the place's
CANDIDATES_AT_ONCE = 16_384  # questions times POIs; more would leave the CPU's cache


class Readout(NamedTuple):
    pairs: Pairs
    votes: Votes
    tables: CandidateTables
    context: Tensor  # [questions, CONTEXT]
    log_repeat: Tensor  # [visited]
    log_explore: Tensor  # [questions]
    prompt_sizes: np.ndarray  # [histories]


class PointerHead(nn.Module):
    def __init__(self, settings: Settings, backbone: Backbone) -> None:
        super().__init__()
        self.settings, self.device, architecture = settings, backbone.device, settings.architecture
        if unknown := set(architecture.without_features) - {*MOMENT_FEATURES, *VISIT_FEATURES, *CANDIDATE_FEATURES}:
            raise GalmError(f"The pointer has no feature {min(unknown)!r}.")
        self.features = Features(CANDIDATE_FEATURES, BASIC, architecture)
        self.groupings = [name for name in GROUP_VOTES if name in self.features.functions]
        self.prompt = CompactPrompt(settings, backbone)
        self.context = ContextEncoder(settings, backbone.width)
        self.votes = VisitVotes(architecture, len(self.groupings))
        self.token_scores = TokenScores(architecture, backbone.width)
        self.repeat = RepeatDecoder(settings, len(self.features))
        self.gate = Gate()
        self.explore = ExploreDecoder(self.features, architecture.explore_width)
        self.when = WhenDecoder() if architecture.open_time else None

    def poi_query(self, vector_width: int) -> nn.Linear:
        """For a city part. It starts at zero, so a new part does no harm."""
        query = nn.Linear(CONTEXT, vector_width)
        nn.init.zeros_(query.weight)
        nn.init.zeros_(query.bias)
        return query

    def index(self, city: City, rows: np.ndarray) -> dict[str, Any]:
        return {"statistics": [CityStatistics(CheckinIndex(city, rows, self.device))]}

    def forward(self, encoder: Encoder, histories: Histories, ending: Tensor) -> Readout:
        """Everything but the scores of new places, of which training needs only a sample."""
        city, pairs, prompts = histories.city, Pairs(histories), self.prompt(encoder, histories)
        layers = [prompts.tokens] + ([] if encoder.llm is None else [self.prompt.hidden_states(encoder, prompts)])
        context, states = self.context(histories, layers, prompts.positions, ending)
        votes = self.votes(pairs, context, states, prompts.positions)

        fourier = city.fourier
        if fourier is None and self.settings.architecture.token_readout:
            fourier = encoder.fourier(city.tiles)
        scores, category_keys = self.token_scores(pairs, context, votes, fourier)
        tables = CandidateTables(pairs, dict(zip(self.groupings, votes.for_groups.T, strict=True)), scores)
        features = self.features(Candidates(tables, pairs.visited_question, pairs.visited_poi))
        repeat_scores, context = self.repeat(pairs, context, votes, features, category_keys)
        log_repeat, log_explore = self.gate(context, repeat_scores, pairs.visited_question)
        return Readout(pairs, votes, tables, context, log_repeat, log_explore, prompts.sizes)

    def loss(self, encoder: Encoder, city: CityTensors, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
        """A new place that the city's statistics have not seen is no candidate, and its question does not count."""
        histories = Histories(city, examples)
        labels = [(q.target, q.target_time, q.ends_trajectory) for q in histories.questions]
        targets, target_times, ending = torch.tensor(np.array(labels), device=city.device).T
        readout = self(encoder, histories, ending.float())
        question, statistics = readout.pairs.visited_question, city.statistics[0]

        hit = readout.pairs.visited_poi == targets[question]
        repeated = total(hit.float(), question, len(targets)) > 0
        likelihood = (readout.log_repeat * hit).sum()

        proposal = statistics.popularity["visitors"][readout.tables.entry(torch.arange(len(city), device=city.device))]
        proposal = proposal.square() + (not statistics.count)
        new = (~repeated & (proposal[targets] > 0)).nonzero()[:, 0]
        found = self.explore.sampled_log_likelihood(readout.tables, readout.context, new, targets[new], proposal)
        likelihood = likelihood + (readout.log_explore[new] + found).sum()

        if self.when is not None:
            bins = wait_bin(target_times - histories.at).clamp(max=BINS - 1)
            log_bins = self.when(readout.pairs, readout.context, readout.votes).gather(1, bins[:, None])[:, 0]
            likelihood = likelihood + WHEN_WEIGHT * (log_bins * histories.open_time).sum()
        return -likelihood, repeated.sum().float() + len(new)

    def probabilities(self, readout: Readout, candidates: int) -> Tensor:
        """[questions, POIs], zero from `candidates` on."""
        question, poi, city = readout.pairs.visited_question, readout.pairs.visited_poi, readout.tables.city
        questions, pois = (torch.arange(n, device=city.device) for n in (len(readout.context), candidates))
        chunks = questions.split(max(1, CANDIDATES_AT_ONCE // candidates))
        scores = torch.cat([self.explore(readout.tables, readout.context, chunk, pois[None]) for chunk in chunks])
        table = readout.log_explore[:, None].exp() * scores.softmax(-1) * (scores > IMPOSSIBLE)
        table = nn.functional.pad(table, (0, len(city) - candidates))

        tempered = (readout.log_repeat / self.settings.inference.temperature).exp()
        repeat = reshared(readout.log_repeat.exp(), tempered, question, len(table))
        days_off = days_off_factors(readout.pairs, self.settings.inference.days_off_floor)
        table[question, poi] = repeat * days_off * (poi < candidates)
        return table / table.sum(-1, keepdim=True)

    def rank(
        self, encoder: Encoder, city: CityTensors, queries: Sequence[Query], candidates: int, top: int
    ) -> list[Ranking]:
        """A query with an open time is also put for some likely times, and the answers are mixed."""
        inference, device = self.settings.inference, city.device
        asked = [[query, *at_likely_times(query, inference.likely_waits)] for query in queries]
        statistics = [known for own, known in zip(asked, cycle(city.statistics)) for _ in own]
        examples = self.as_examples([query for own in asked for query in own])
        histories = Histories(replace(city, statistics=statistics), examples)
        ends = torch.tensor([query.ends_trajectory for own in asked for query in own], device=device)
        readout = self(encoder, histories, torch.where(ends, inference.benchmark_ending, inference.natural_ending))
        pairs, votes, table = readout.pairs, readout.votes, self.probabilities(readout, candidates)

        per_vote = table[pairs.visited_question, pairs.visited_poi] / votes.sums[:, POINTER]
        per_visit = (pick(per_vote, pairs.visited) * votes.of_visits[:, POINTER]).cpu().numpy()
        visit_weights = np.split(per_visit, np.cumsum([question.length for question in histories.questions]))
        sizes = np.repeat(readout.prompt_sizes, [len(example.questions) for example in examples]).tolist()
        waits = None
        if self.when is not None and histories.open_time.any():
            waits = self.when(pairs, readout.context, votes).exp().cpu().numpy()

        rankings, first, probabilities = [], 0, table.cpu().numpy()
        for query, own in zip(queries, asked, strict=True):
            mix, when, rows, size = np.ones(1, np.float32), None, slice(first, first + len(own)), sizes[first]
            if waits is not None and query.at is None:
                mix = shares(waits[first], inference.likely_waits)
                when = median_and_interval(int(query.times[-1]), waits[first])
            weights = mix @ np.stack(visit_weights[rows])
            ranking = Ranking(
                mix @ probabilities[rows],
                [Piece(OPENING), *[Piece("", "checkin")] * size],
                len(self.prompt.opening) + size,
                np.pad(weights, (len(query.pois) - len(weights), 0)),
                shown=query.pois[-size:].tolist(),
                when=when,
            )
            rankings.append(ranking)
            first = rows.stop
        return rankings

    def as_examples(self, queries: Sequence[Query]) -> list[Example]:
        """Neighbouring queries on the very same history share a prompt, unless the prompt holds the target's time."""
        architecture, examples = self.settings.architecture, []
        for query, last in zip(queries, [None, *queries], strict=False):
            if not (architecture.open_time and last and query.pois is last.pois and query.times is last.times):
                examples.append(Example(*query.latest(architecture.memory)[:2], []))
            examples[-1].questions.append(Question(len(examples[-1].pois), query.at))
        return examples
