"""How the pointer answers for an open time, and for a day off."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from galm import catalog
from galm.checkpoint import Checkpoint
from galm.data.checkins import DAY
from galm.data.clock import HOUR
from galm.model.pointer.when import BINS, EDGES, shares
from galm.paths import CHECKPOINTS
from galm.predictors import history
from galm.predictors.llm import LanguagePredictor
from galm.settings import Settings
from tests.models.routines import berliner
from tests.models.small import some_queries

WAITS = Settings().inference.likely_waits


def ga_llm(**changes):
    shipped = Checkpoint.open(CHECKPOINTS / "ga-llm")
    model = shipped.model(catalog.shared_backbone(shipped.settings.backbone))
    model.head.settings = shipped.settings.changed(**changes)
    return LanguagePredictor("changed", model, [])


@given(st.integers(0, BINS - 1))
def test_a_certain_wait_counts_most_for_the_nearest_likely_time(bin_number):
    found, hours = shares(np.eye(BINS)[bin_number], WAITS), EDGES[bin_number : bin_number + 2].mean() / HOUR
    assert (found.sum(), found[0]) == pytest.approx((1, 0.5))
    assert found[1:].argmax() == np.abs(np.array(WAITS) - hours).argmin()


def test_an_open_time_mixes_the_open_answer_with_those_for_likely_times(sample):
    query = some_queries(sample, 1)[0]._replace(at=None)
    later = query._replace(at=int(query.times[-1]) + 3 * HOUR, asked_at=query.now)
    plain, timed = (ga_llm(likely_waits=()).rank(sample, each).probabilities for each in (query, later))
    mixed = ga_llm(likely_waits=(3,)).rank(sample, query)
    assert np.abs(plain - timed).max() > 0.05
    assert mixed.probabilities == pytest.approx((plain + timed) / 2, abs=5e-3)
    summed = np.bincount(query.pois, mixed.visit_weights, len(sample.places))
    assert summed[query.pois] == pytest.approx(mixed.probabilities[query.pois], abs=1e-5)


def test_open_and_timed_queries_of_one_batch_each_keep_their_own_moment(sample):
    model = catalog.load("ga-llm")
    queries = [sample.query(2000)._replace(at=None), sample.query(14_000), sample.query(9000)._replace(at=None)]
    for query, ranking in zip(queries, model.rank_many(sample, queries), strict=True):
        assert ranking.probabilities == pytest.approx(model.rank(sample, query).probabilities, abs=5e-3)
        assert (ranking.when is None) == (query.at is not None)


@pytest.mark.parametrize(("weeks", "days_later", "kept"), [(12, 0, 0.1), (12, 1, 1.0), (4, 0, 1.0)])
def test_only_a_long_record_without_that_weekday_counts_against_a_place(weeks, days_later, kept):
    """Sunday and Monday morning, for the odds of the office against the flat, which has every weekday."""
    city, query = history.personal_query(berliner(weeks, new_job_in_week=0)[:-2])
    office, flat = (city.places["poi_id"].tolist().index(name) for name in ("new-office", "flat"))
    query = query._replace(at=int(query.times[-1]) + 13 * HOUR + days_later * DAY)
    ruled, plain = (ga_llm(days_off_floor=floor).rank(city, query).probabilities for floor in (0.1, 1))
    assert ruled[office] / ruled[flat] == pytest.approx(kept * plain[office] / plain[flat], rel=1e-3)
