"""Training examples that look like the questions asked later.

An example is a stretch of one trajectory with the history before it. Every check-in of the stretch puts a question, so
one pass of the LLM serves many targets. The history is whole, or weeks stale as in the benchmark, or absent as for a
newcomer. A question gives the target's time, or leaves it open, or asks about a day ahead.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from galm.data.checkins import DAY, TRAJECTORY_GAP
from galm.data.city import City
from galm.data.query import Example, Question
from galm.settings import Settings
from training.folds import Folds

STALEST = 120 * DAY
FEWEST_STEPS, SMALLEST_BATCH = 400, 16
TIME_NOISE = 20 * 60  # seconds
NO_STATISTICS_SHARE = 0.03  # examples from the first fold, when nothing is known, as with one person's own file
FRESH_SHARE = 0.3  # examples that are given the latest fold, as live statistics are never stale
TRIP_ALONE_SHARE = 0.75  # of a newcomer's examples
HORIZON_SPREAD = 0.4  # of the log of how far ahead a question looks, around one day
USUAL_STRETCH = 4  # long trajectories are a few heavy users', so a stretch longer than this is drawn less often
INTACT = 3  # check-ins before the trajectory that thinning spares


class Asked(NamedTuple):
    """Questions as positions among one user's training rows, in the order of `current`."""

    current: np.ndarray
    target: np.ndarray
    open_time: np.ndarray
    ends_trajectory: np.ndarray

    def at(self, chosen: np.ndarray | slice) -> "Asked":
        return Asked(*(column[chosen] for column in self))


class Draw(NamedTuple):
    """An example before it is built."""

    rows: np.ndarray  # the user's training rows
    kept: int  # the history before the trajectory ends here
    start: int  # the trajectory
    asked: Asked
    cut: int
    seed: int

    def example(self, city: City, thinning: float) -> Example:
        """With `thinning`, up to that share of the older check-ins is forgotten, and all times are a little off."""
        random, end = np.random.default_rng(self.seed), self.asked.current[-1] + 1
        remembered = random.random(self.kept) >= thinning * random.random()
        remembered[-INTACT:] = True
        history = np.concatenate([self.rows[: self.kept][remembered], self.rows[self.start : end]])
        shift = int(random.normal() * TIME_NOISE) if thinning else 0
        questions = []
        for current, target, open_time, ends_trajectory in zip(*(c.tolist() for c in self.asked), strict=True):
            poi, time = int(city.pois[self.rows[target]]), int(city.times[self.rows[target]]) + shift
            length = int(len(history) - end + current + 1)
            questions.append(Question(length, None if open_time else time, ends_trajectory, poi, time))
        before_cut = int(np.flatnonzero(city.times[history] < self.cut).max(initial=-1)) + 1
        return Example(city.pois[history], city.times[history] + shift, questions, before_cut)


class Batch(NamedTuple):
    city: int
    fold: int
    with_pam: bool
    draws: list[Draw]


def ask(times: np.ndarray, starts: np.ndarray, settings: Settings, random: np.random.Generator) -> Asked:
    """One question for every check-in but the first, and one more, as the benchmark puts it, for a trajectory's last.

    `starts` marks the check-ins that begin a trajectory.
    """
    targets, training = np.arange(1, len(times)), settings.training
    last = targets[~starts[1:] & np.roll(starts, -1)[1:]]
    target, ends_trajectory = np.append(targets, last), np.arange(len(targets) + len(last)) >= len(targets)
    current, open_time = target - 1, np.zeros(len(target), dtype=bool)
    if settings.architecture.open_time:
        kind = random.random(len(target))
        horizon = DAY * np.exp(HORIZON_SPREAD * random.normal(size=len(target)))
        known = np.searchsorted(np.maximum.accumulate(times), times[target] - horizon, "right") - 1
        current = np.where((kind < training.ahead_share) & ~ends_trajectory & (known >= 0), known, current)
        open_time = (kind >= 1 - training.open_time_share) & ~starts[target] & (current == target - 1)
    return Asked(current, target, open_time, ends_trajectory).at(np.argsort(current, kind="stable"))


def stretches(asked: Asked, start: int, end: int, settings: Settings, random: np.random.Generator) -> Iterator[Asked]:
    """The questions of a trajectory, in pieces that fit a prompt. A text prompt puts only the last of each piece."""
    architecture = settings.architecture
    size = min(settings.training.num_targets, architecture.prompt_tokens // 2)
    for stop in range(end, start, -size):
        first = max(start, stop - size)
        stretch = asked.at(slice(*np.searchsorted(asked.current, [first, stop])))
        if not architecture.pointer:
            stretch = stretch.at(np.flatnonzero(stretch.target < end)[-1:])
        elif random.random() ** 2 > USUAL_STRETCH / (stop - first):
            continue
        if len(stretch.current):
            yield stretch


def draw_epoch(city: City, folds: Folds, settings: Settings, random: np.random.Generator) -> list[list[Draw]]:
    """Examples from every trajectory, by fold. A fold's cut never comes after its examples' trajectories."""
    by_fold: list[list[Draw]] = [[] for _ in folds.cuts]
    for user, rows in enumerate(city.rows_by_user):
        rows = rows[city.train[rows]]
        if len(rows) < 2:
            continue
        times = city.times[rows]
        starts = np.append(True, (np.diff(city.trajectories[rows]) != 0) | (np.diff(times) > TRAJECTORY_GAP))
        asked, edges = ask(times, starts, settings, random), [*np.flatnonzero(starts).tolist(), len(rows)]
        earliest = np.minimum.accumulate(times[::-1])[::-1]  # local times can run backwards
        for start, end in pairwise(edges):
            oldest, newest = np.searchsorted(folds.cuts[1:], earliest[start] - np.array([STALEST, 0]), "right").tolist()
            for stretch in stretches(asked, start, end, settings, random):
                fold, kept = int(random.integers(min(oldest + 1, newest), newest + 1)), start
                fold = newest if random.random() < FRESH_SHARE else fold
                if folds.newcomers[fold, user] and random.random() < TRIP_ALONE_SHARE:
                    kept = 0
                elif random.random() < settings.training.stale_share:
                    kept = int(np.searchsorted(times[:start], folds.cuts[fold])) or start
                fold = 0 if random.random() < NO_STATISTICS_SHARE else fold
                by_fold[fold].append(Draw(rows, kept, start, stretch, folds.cuts[fold], int(random.integers(2**62))))
    return by_fold


def batch_size(cities: Sequence[City], settings: Settings) -> int:
    """The setting, or less where little data would leave too few steps to learn in."""
    examples = settings.training.epochs * sum(len(np.unique(city.trajectories[city.train])) for city in cities)
    return min(settings.training.batch, max(SMALLEST_BATCH, int(examples / FEWEST_STEPS)))


def plan(cities: Sequence[City], settings: Settings, size: int) -> list[Batch]:
    """Every batch of a run, in order. The seed alone decides it, so a resumed run continues exactly."""
    training, batches = settings.training, []
    folds = [Folds.of(city, training) for city in cities]
    for epoch in range(int(np.ceil(training.epochs))):
        random, fresh = np.random.default_rng([training.seed, epoch]), []
        for index, city in enumerate(cities):
            for fold, draws in enumerate(draw_epoch(city, folds[index], settings, random)):
                for chosen in np.array_split(random.permutation(len(draws)), max(1, round(len(draws) / size))):
                    with_pam = random.random() >= training.no_pam_share
                    fresh.append(Batch(index, fold, with_pam, [draws[i] for i in chosen]))
        fresh = [fresh[i] for i in random.permutation(len(fresh)) if fresh[i].draws]
        batches += fresh[: max(1, round(len(fresh) * min(1, training.epochs - epoch)))]
    return batches
