"""Each checkpoint gives the probabilities that were recorded for it.

After shipping new weights, record theirs with `python -m tests.models.test_golden NAME`.
"""

import json
import sys
from functools import cache

import numpy as np
import pytest
import torch

from galm.checkpoint import Checkpoint
from galm.model.backbone import Backbone
from galm.paths import CHECKPOINTS
from galm.predictors.llm import LanguagePredictor
from galm.store import open_city
from tests.models.small import FIXTURES

FOLDERS = {path.name: path for path in [*CHECKPOINTS.iterdir(), *FIXTURES.glob("format-*")]}
ROWS = [13_700, 14_100, 14_450, 14_900]


@cache
def exact_backbone(name):
    """The NF4 values in float32, so that every CPU agrees."""
    return Backbone(name, "dequantized", torch.device("cpu"))


def rankings(name, city):
    checkpoint = Checkpoint.open(FOLDERS[name])
    predictor = LanguagePredictor.of(name, checkpoint, exact_backbone(checkpoint.settings.architecture.backbone))
    queries = [city.query(row)._replace(ends_trajectory=True) for row in ROWS]
    queries += [queries[2]._replace(at=int(queries[2].times[-1]) + wait) for wait in (60, 200_000)]
    if predictor.predicts_time:
        queries.append(queries[0]._replace(at=None))
    if not checkpoint.settings.architecture.pointer:
        queries = [query.latest(8) for query in queries[:2]]
    return predictor.rank_batch(city, queries, benchmark=True)


@pytest.mark.parametrize("name", sorted(FOLDERS))
def test_a_checkpoint_gives_its_recorded_probabilities(name, sample):
    recorded = json.loads((FIXTURES / f"golden-{name}.json").read_text())
    for ranking, golden in zip(rankings(name, sample), recorded, strict=True):
        assert np.log(ranking.probabilities[golden["pois"]]) == pytest.approx(golden["log_p"], abs=2e-3)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        lines = []
        for ranking in rankings(name, open_city("sample")):
            pois = ranking.top(10_000)
            pois = pois[:5] if len(pois) <= 10 else np.concatenate([pois[:10], pois[10::80]])
            log_p = np.log(ranking.probabilities[pois].astype(float)).round(4)
            lines.append(json.dumps({"pois": pois.tolist(), "log_p": log_p.tolist()}))
        (FIXTURES / f"golden-{name}.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
