"""Settings and shortcuts for runs of a few seconds."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from galm.settings import Settings
from training.evaluation.queries import query_rows

ROOT = Path(__file__).parents[2]
FIXTURES = Path(__file__).parent / "fixtures"
CHANGES = {"depth": 1, "folds": 2, "epochs": 1, "batch": 16, "validation_queries": 0}
QUICK = Settings().changed(**CHANGES, warmup_steps=2)
QUICK_TEXT = {"depth": 1, "prompt_tokens": 160, "folds": 2, "alignment_steps": 2, "epochs": 0.05, "batch": 4}
QUICK_TEXT |= {"sequential_epochs": 1, "alignment_batch": 8, "validation_queries": 0, "rescoring_epochs": 0.1}
QUICK_FLAGS = ["--set", *(f"{name}={value}" for name, value in CHANGES.items())]
GALM = [sys.executable, "-m", "app.cli"]


def galm(*arguments, **environment):
    """The command in a process of its own."""
    command = [*GALM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=os.environ | environment, timeout=600)


def some_queries(city, count, history="paper"):
    rows = np.random.default_rng(0).permutation(query_rows(city, "test"))[:count]
    return [city.query(row, history) for row in rows]
