"""Local times, in seconds since 1970, as the models see them."""

import math
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from galm.checkins import DAY

Times = TypeVar("Times", np.ndarray, Tensor)
CLOCK = 19


def weekday(times: Times) -> Times:
    """0 for Monday. A day turns at 4 am, so a night out belongs to its evening."""
    return ((times - 4 * 3600) // DAY + 3) % 7


def hour_slot(times: Times) -> Times:
    """The hour, plus 24 at the weekend."""
    return times % DAY // 3600 + 24 * (weekday(times) >= 5)


def clock(times: Tensor) -> Tensor:
    """[..., CLOCK]: six harmonics of the time of day, and the weekday."""
    angles = (times % DAY)[..., None] * (2 * math.pi / DAY) * torch.arange(1, 7, device=times.device)
    return torch.cat([angles.cos(), angles.sin(), nn.functional.one_hot(weekday(times), 7)], -1)


def span(seconds: Tensor) -> Tensor:
    """A duration on a log scale: 0 for none, 1 for about an hour, 2 for a week."""
    return (seconds.clamp(min=0) / 30).log1p() / 5


def hours_apart(a: Tensor, b: Tensor) -> Tensor:
    """From -12 to 12: how much later in the day `a` is than `b`."""
    return ((a - b + DAY // 2) % DAY - DAY // 2) / 3600
