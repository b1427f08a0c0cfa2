"""What a model has worked out about each city. It is kept for as long as the city is, and no longer."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch

from galm.data.city import City
from galm.data.query import Query
from galm.model.city_part import CityPart
from galm.model.city_statistics import CheckinIndex, CityStatistics
from galm.model.city_tensors import CityTensors
from galm.model.model import Model

KEPT_MOMENTS = 4  # of each city, whose statistics stay in memory


class PreparedCities:
    def __init__(self, model: Model, parts: Sequence[CityPart]) -> None:
        self.model, self.parts = model, parts
        self.kept: WeakKeyDictionary[City, dict[Hashable, Any]] = WeakKeyDictionary()
        self.reads_statistics = model.settings.architecture.pointer

    def _once(self, city: City, name: str, make: Callable[[], Any]) -> Any:
        kept = self.kept.setdefault(city, {})
        if name not in kept:
            kept[name] = make()
        return kept[name]

    def part(self, city: City) -> CityPart | None:
        """The first part that knows half of the city's training POIs, or half of whose own the city has."""
        base = city.base

        def fits(part: CityPart) -> bool:
            known = part.numbers(base.keys) >= 0
            return 0 < base.known <= 2 * known[: base.known].sum() or len(part.keys) <= 2 * known.sum()

        return self._once(base, "part", lambda: next(filter(fits, self.parts), None))

    def tensors(self, city: City) -> CityTensors:
        """The city's places, and nothing yet of its check-ins."""
        return self._once(city, "tensors", lambda: self._tensors(city))

    def _tensors(self, city: City) -> CityTensors:
        tensors, base = CityTensors.of(city, self.model.backbone), city.base
        if self.reads_statistics and self.model.settings.architecture.token_readout:
            known = None if city is base else self.tensors(base).fourier
            added = self.model.encoder.fourier(tensors.tiles[0 if known is None else len(known) :])
            tensors = replace(tensors, fourier=added if known is None or added is None else torch.cat([known, added]))
        if part := self.part(city):
            tensors = tensors.with_part(part, self._once(base, "numbers", lambda: part.numbers(base.keys)))
        return tensors

    def as_known_to(self, city: City, queries: Sequence[Query], benchmark: bool) -> CityTensors:
        """The city's tensors, with the check-ins that each query may know."""
        tensors, base = self.tensors(city), city.base
        if benchmark or not (self.reads_statistics and self.model.settings.inference.live_statistics):
            return replace(tensors, **self._once(base, "training", lambda: self.model.head.index(base, base.train)))

        def live() -> tuple[CheckinIndex, Callable[[int], CityStatistics]]:
            index = CheckinIndex(base, np.ones(len(base.checkins), dtype=bool), tensors.device)
            return index, lru_cache(KEPT_MOMENTS)(partial(CityStatistics, index))

        index, statistics = self._once(base, "live", live)
        return replace(tensors, statistics=[statistics(index.count_before(query.now)) for query in queries])
