"""When the next check-in comes, if it comes within a day: a distribution over bins of the wait."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from galm.data.checkins import DAY, TRAJECTORY_GAP
from galm.data.clock import HOUR
from galm.data.query import Query
from galm.data.ranking import When
from galm.model.pointer.layers import CONTEXT
from galm.model.pointer.ragged import total
from galm.model.pointer.visit_features import Pairs
from galm.model.pointer.votes import WHEN, Votes

EDGES = np.concatenate([[0], np.geomspace(10, 2 * HOUR, 18), np.arange(3 * HOUR, TRAJECTORY_GAP + 1, HOUR)])  # seconds
BINS = len(EDGES) - 1
QUANTILES = (0.5, 0.1, 0.9)  # as in `When`


def wait_bin(seconds: Tensor) -> Tensor:
    """BINS for a wait past the last edge."""
    return torch.bucketize(seconds, seconds.new_tensor(EDGES[1:]))


class WhenDecoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(CONTEXT, CONTEXT), nn.GELU(), nn.Linear(CONTEXT, BINS))
        self.smooth = nn.Conv1d(2, 1, 5, padding="same")

    def forward(self, pairs: Pairs, context: Tensor, votes: Votes) -> Tensor:
        """[questions, BINS] log-probabilities. Each visit votes for the gap before it, and for its time of day."""
        weights = votes.of_visits[:, WHEN]
        waits = (pairs.of_visit(pairs.histories.gap), (pairs.time - pairs.at - 1) % DAY)
        cells = len(context) * (BINS + 1)
        counts = [total(weights, pairs.question * (BINS + 1) + wait_bin(wait), cells) for wait in waits]
        histograms = torch.stack([count.view(len(context), -1)[:, :BINS] for count in counts], 1)
        return (self.mlp(context) + self.smooth(histograms.log1p())[:, 0]).log_softmax(-1)


def median_and_interval(now: int, probabilities: np.ndarray) -> When:
    waits = np.interp(QUANTILES, np.append(0, probabilities.cumsum()), EDGES)
    return When(*(now + round(wait) for wait in waits))


def at_likely_times(query: Query, waits: Sequence[float]) -> list[Query]:
    """A query with an open time, put for each of `waits` hours after its last check-in. Nothing for any other."""
    return [query._replace(at=int(query.times[-1] + wait * HOUR)) for wait in waits if query.at is None]


def shares(probabilities: np.ndarray, waits: Sequence[float]) -> np.ndarray:
    """[1 + waits]: half for the open question's answer, and half for those after `waits`, by how likely each is."""
    middles = (EDGES[:-1] + EDGES[1:]) / 2 / HOUR
    weights = np.array([1, *(probabilities @ np.interp(middles, waits, one) for one in np.eye(len(waits)))], np.float32)
    return weights / weights.sum()
