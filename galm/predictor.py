"""What every model offers to the page, the command line and the evaluation."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from galm.checkins import in_time_order, seconds
from galm.city import City
from galm.errors import GalmError
from galm.query import Query

MAX_CHECKINS = 200_000  # in one query
Pause = Callable[[], None]


class Piece(NamedTuple):
    """A stretch of a prompt: words, or the label of one soft token."""

    text: str
    kind: Literal["text", "gps", "poi", "checkin"] = "text"


class Facts(NamedTuple):
    """What is really running."""

    backbone: str | None = None  # None for a model that is no LLM
    depth: int = 0
    full_depth: int = 0
    precision: str = ""  # "NF4" or "fp32"
    device: str = "cpu"


@dataclass
class Ranking:
    probabilities: np.ndarray  # [POIs]; 0 for a POI that the model did not rank, as outside a beam
    prompt: list[Piece] = field(default_factory=list)
    tokens: int = 0
    visit_weights: np.ndarray | None = None  # [check-ins of the query]: the probability put on repeating each
    retrieved: list[np.ndarray] = field(default_factory=list)  # the city's rows of each trajectory in the prompt
    shown: Collection[int] = ()  # the POIs in the prompt
    latency_ms: float = 0.0

    def top(self, count: int) -> np.ndarray:
        """POI numbers, likeliest first. Ties go to the lower number."""
        count = min(count, len(self.probabilities))
        cutoff = np.partition(self.probabilities, -count)[-count]
        pois = np.flatnonzero((self.probabilities >= cutoff) & (self.probabilities > 0))
        return pois[np.argsort(-self.probabilities[pois], kind="stable")[:count]]

    def rank_of(self, poi: int) -> int | None:
        """1 for the top prediction, None for a POI that is not ranked."""
        own = self.probabilities[poi]
        return int((self.probabilities > own).sum() + (self.probabilities[:poi] == own).sum()) + 1 if own > 0 else None

    def records(self, city: City, count: int) -> list[dict[str, Any]]:
        """The top places, ready for JSON."""
        pois = self.top(count)
        places = city.places.iloc[pois][["poi_id", "name", "category", "latitude", "longitude", "quadkey"]]
        return places.assign(probability=self.probabilities[pois].astype(float)).to_dict("records")


class Predictor(ABC):
    """A model that ranks a city's POIs. One instance may serve several threads and cities."""

    name: str
    facts = Facts()
    batch_size = 32  # queries that `rank_batch` is best given at once

    @abstractmethod
    def rank_batch(
        self, city: City, queries: Sequence[Query], candidates: int, top: int = 10, pause: Pause | None = None
    ) -> list[Ranking]:
        """Rank the POIs numbered below `candidates`, or at least the best `top` of them."""

    def rank(self, city: City, query: Query, top: int = 10, pause: Pause | None = None) -> Ranking:
        """Rank every POI. A slow model calls `pause` between layers: it may block to give way, or raise to stop."""
        if not 0 < len(query.pois) <= MAX_CHECKINS:
            raise GalmError(f"A prediction needs 1 to {MAX_CHECKINS:,} earlier check-ins, not {len(query.pois):,}.")
        started = time.perf_counter()
        [ranking] = self.rank_batch(city, [query], len(city.places), top, pause)
        ranking.latency_ms = 1000 * (time.perf_counter() - started)
        return ranking

    def predict(self, checkins: pd.DataFrame, city: City, at: str | datetime, top: int = 10) -> list[dict[str, Any]]:
        """Where one person will be at local time `at`, from their check-ins up to then."""
        check_top(top)
        city, query = personal_query(checkins, city, at)
        return self.rank(city, query, top).records(city, top)

    def trained_until(self, city: City) -> datetime | None:
        """The UTC time of the last of this city's check-ins that the model was fitted on, if any."""
        return None

    def gcim_similarity(self, city: City, poi: int, others: np.ndarray) -> np.ndarray | None:
        """The cosine between the GPS token of `poi` and that of each of `others`; None for a model without GCIM."""
        return None


def check_top(top: int) -> None:
    if top < 1:
        raise GalmError("Ask for at least one place.")


def local_seconds(at: str | datetime) -> int:
    """A wall-clock time as seconds. An offset is dropped, since the models read the clock on the wall."""
    try:
        moment = datetime.fromisoformat(at.strip()) if isinstance(at, str) else at
    except ValueError:
        raise GalmError(f"Cannot read the time {str(at)[:40]!r}: write it as 2013-01-31 18:30.") from None
    return int(np.datetime64(moment.replace(tzinfo=None), "s").astype(np.int64))


def personal_query(checkins: pd.DataFrame, city: City, at: str | datetime) -> tuple[City, Query]:
    """One person's check-ins up to `at` as a query, with the city that holds their places."""
    people = checkins["user_id"].nunique()
    if people > 1:
        raise GalmError(f"These check-ins belong to {people:,} people; a prediction needs one person's.")
    moment = local_seconds(at)
    earlier = in_time_order(checkins[seconds(checkins["local_time"]) <= moment])
    if earlier.empty:
        raise GalmError(f"There is no check-in at or before {at}.")
    city, pois = city.admit(earlier)
    return city, Query(pois, seconds(earlier["local_time"]), moment)
