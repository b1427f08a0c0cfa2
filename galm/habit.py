"""The baseline to beat: people go where they usually go at this time of day."""

from collections.abc import Sequence

import numpy as np

from galm.checkins import DAY
from galm.city import City
from galm.predictor import Pause, Predictor, Ranking
from galm.query import Query

WIDTH_HOURS = 2.0


class Habit(Predictor):
    """Each earlier visit votes for its POI, weighted by its closeness in time of day."""

    name = "habit"

    def rank_batch(
        self, city: City, queries: Sequence[Query], candidates: int, top: int = 10, pause: Pause | None = None
    ) -> list[Ranking]:
        rankings = []
        for query in queries:
            hours_apart = np.abs((query.times - query.at + DAY // 2) % DAY - DAY // 2) / 3600
            votes = np.exp(-hours_apart / WIDTH_HOURS) * (query.pois < candidates)
            votes /= votes.sum() or 1
            rankings.append(Ranking(np.bincount(query.pois, votes, len(city.places)), visit_weights=votes))
        return rankings
