"""The two alignment stages: with the LLM frozen, a GPS token must spell its coordinates, and a POI token its id.

In the paper, GCIM and PAM learn that through the LLM, which takes many passes over every POI. With `digit_codes`, the
passes only find what the LLM reads as each digit in each position. The modules then learn those sums without the LLM.
A GPS token then spells only two decimals of each coordinate, because a city's places share the whole degrees.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from galm import geo
from galm.data.city import City
from galm.model.backbone import Backbone
from galm.model.city_tensors import CityTensors
from galm.model.model import Model
from galm.model.text.decoding import spelling_loss
from galm.model.text.prompt import id_digits
from training.loop import Schedule, fit
from training.training_city import TrainingCity

Kind = Literal["gps", "poi"]
KINDS: tuple[Kind, ...] = ("gps", "poi")
ORIGIN = np.array([90, 180])
# Which digits of latitude (0 to 5) and longitude (6 to 11) are spelled, in order. Each has three decimals.
ALL_DIGITS, COARSE_FIRST = tuple(range(12)), (3, 9, 4, 10)
AXIS_DIGITS, PER_DEGREE = 6, 1000
OPENING, CUE = "Place ", "\nPlace "  # a language model expects a repeat here, so it looks back at the token
LEARNING_RATE, CODE_LEARNING_RATE = 2e-3, 5e-2
# Without the LLM: the steps for each one with it, their batch, and their learning rate.
COPYING = {"gps": (2, 128, 5e-3), "poi": (16, 256, 2e-2)}
BLUR = 0.2  # the modules cannot give the codes exactly, so the LLM must read them blurred
CHECKED_POIS = 128


class Coordinates(NamedTuple):
    """Some digits of latitude and longitude, both made positive, as one number."""

    city: City
    digits: tuple[int, ...]

    @property
    def thousandths(self) -> np.ndarray:
        return ((self.city.places[["latitude", "longitude"]].to_numpy() + ORIGIN) * PER_DEGREE).astype(np.int64)

    def numbers(self) -> np.ndarray:
        every = digits_of(self.thousandths @ [10**AXIS_DIGITS, 1], len(ALL_DIGITS))
        return every[:, self.digits] @ 10 ** np.arange(len(self.digits))[::-1]

    def point(self, spelled: str) -> geo.Point:
        """Of all squares with these digits, the middle of the nearest to the city's centre."""
        axis, position = np.divmod(self.digits, AXIS_DIGITS)
        units = 10 ** (AXIS_DIGITS - 1 - position)
        point, period = np.bincount(axis, units * np.array(list(spelled), int)) + units.min() / 2, 10 * units.max()
        point += period * ((np.median(self.thousandths, axis=0) - point) / period).round()
        return geo.Point(*np.clip(point / PER_DEGREE - ORIGIN, -ORIGIN, ORIGIN).tolist())


def digits_of(numbers: np.ndarray, length: int) -> np.ndarray:
    return numbers[:, None] // 10 ** np.arange(length)[::-1] % 10


class DigitCodes(nn.Module):
    """A token as the sum of one vector for each of its digits. The first digit's start as the digits' own words."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        codes = 0.1 * torch.randn(len(ALL_DIGITS), 10, backbone.width, device=backbone.device)
        codes[0] += backbone.embed(backbone.digits) / backbone.word_scale
        self.codes = nn.Parameter(codes)

    def forward(self, numbers: np.ndarray, digits: int, blur: float = 0) -> Tensor:
        """With `blur`, the sum is as far off as a least-squares fit that misses this share of the variance."""
        shares = nn.functional.one_hot(torch.as_tensor(digits_of(numbers, digits)), 10).to(self.codes)
        noise = torch.randn_like(shares) * (blur * (1 - blur) / 10) ** 0.5
        shares = shares.lerp(shares.new_tensor(0.1), blur) + noise - noise.mean(-1, keepdim=True)
        return shares.flatten(1) @ self.codes[:digits].flatten(0, 1)


class Spelling(nn.Module):
    """The task of a stage. The backbone's first layers alone cannot speak, so they get a probe for the digits."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.backbone, self.run, self.soft_tokens = model.backbone, model.encoder.__call__, model.encoder.soft_tokens
        self.gps_digits = COARSE_FIRST if model.settings.training.digit_codes else ALL_DIGITS
        whole = (model.settings.architecture.depth or self.backbone.depth) >= self.backbone.depth
        self.probe = None if whole else nn.Linear(self.backbone.width, 10, device=self.backbone.device)

    def targets(self, city: City, tensors: CityTensors, kind: Kind) -> tuple[np.ndarray, int]:
        """The number that each POI's token must spell, and its length."""
        if kind == "poi":
            return tensors.ids, id_digits(tensors)
        return Coordinates(city, self.gps_digits).numbers(), len(self.gps_digits)

    def logits(self, hidden: Tensor) -> Tensor:
        return self.backbone.digit_logits(hidden) if self.probe is None else self.probe(hidden.float())

    def forward(self, soft: Tensor, spelled: Sequence[str]) -> Tensor:
        """[POIs, length, width]: hidden states for the opening, a token, the cue and the digits so far."""
        backbone = self.backbone
        opening, cue = backbone.encode(OPENING), backbone.encode(CUE)
        tokens = backbone.embed([[*opening, 0, *cue, *(backbone.digits[int(d)] for d in text)] for text in spelled])
        tokens[:, len(opening)] = soft * backbone.word_scale
        return self.run(tokens).last_hidden_state

    def loss(self, soft: Tensor, numbers: np.ndarray, digits: int) -> Tensor:
        hidden = self(soft, [f"{number:0{digits}}"[:-1] for number in numbers])
        first = hidden.shape[1] + 1 - digits
        spots = torch.tensor([(i, first, number) for i, number in enumerate(numbers)], device=hidden.device)
        return spelling_loss(hidden, self.logits, spots, digits, None).sum()

    @torch.no_grad()
    def achieved(self, city: City, tensors: CityTensors, kind: Kind, count: int = CHECKED_POIS) -> dict[str, float]:
        """What the model spells unaided for some of the city's POIs."""
        pois = np.random.default_rng(0).permutation(city.known)[:count]
        soft = self.soft_tokens(tensors, kind, torch.as_tensor(pois, device=tensors.device))
        (numbers, digits), spelled = self.targets(city, tensors, kind), [""] * len(pois)
        for _ in range(digits):
            best = self.logits(self(soft, spelled)[:, -1]).argmax(-1).tolist()
            spelled = [f"{text}{digit}" for text, digit in zip(spelled, best, strict=True)]
        if kind == "poi":
            return {"ids_spelled": float(np.mean(np.array(spelled).astype(int) == numbers[pois]))}
        point = Coordinates(city, self.gps_digits).point
        errors = [geo.distance_km(point(text), city.point(p)) for text, p in zip(spelled, pois, strict=True)]
        return {"median_error_km": round(float(np.median(errors)), 2)}


@sdpa_kernel(SDPBackend.MATH)  # for so few tokens, the fused kernel's backward pass is far slower
def align(model: Model, cities: Sequence[TrainingCity], kind: Kind, progress: Path | None) -> dict[str, float]:
    """Train GCIM or the cities' PAMs. Gives the seconds spent and what was achieved; nothing if it does not apply."""
    training = model.settings.training
    modules = [module for module in ([model.encoder.gcim] if kind == "gps" else [c.part.pam for c in cities]) if module]
    if model.encoder.llm is None or not modules or not training.alignment_steps:
        return {}
    torch.manual_seed(training.seed)
    spelling, codes = Spelling(model), DigitCodes(model.backbone)
    wanted = [spelling.targets(city.city, city.folds[-1], kind) for city in cities]

    def run(name: str, trained: list[nn.Module], loss: Callable[..., Tensor], batch: int, schedule: Schedule) -> float:
        def loss_at(step: int) -> tuple[Tensor, Tensor]:
            city, (numbers, digits) = cities[step % len(cities)], wanted[step % len(cities)]
            pois = np.random.default_rng([training.seed, step]).integers(city.city.known, size=batch)
            summed = loss(city, pois, numbers[pois], digits)
            return summed, summed.new_tensor(batch)

        weights = dict(nn.ModuleList(trained).named_parameters())
        return fit(f"{kind.upper()} {name}", weights, loss_at, schedule, progress and progress / f"{kind}-{name}")

    def tokens(city: TrainingCity, pois: np.ndarray) -> Tensor:
        return model.encoder.soft_tokens(city.folds[-1], kind, torch.as_tensor(pois, device=model.backbone.device))

    def reading_tokens(city: TrainingCity, pois: np.ndarray, numbers: np.ndarray, digits: int) -> Tensor:
        return spelling.loss(tokens(city, pois), numbers, digits)

    def reading_codes(_city: TrainingCity, _pois: np.ndarray, numbers: np.ndarray, digits: int) -> Tensor:
        return spelling.loss(codes(numbers, digits, BLUR), numbers, digits)

    def copying(city: TrainingCity, pois: np.ndarray, numbers: np.ndarray, digits: int) -> Tensor:
        return (tokens(city, pois) - codes(numbers, digits).detach()).square().mean(-1).sum()

    steps, batch, seed = training.alignment_steps, training.alignment_batch, training.seed
    if training.digit_codes:
        seconds = run("codes", [codes, spelling], reading_codes, batch, Schedule(steps, CODE_LEARNING_RATE, seed))
        times, batch, rate = COPYING[kind]
        seconds += run("alignment", [*modules], copying, batch, Schedule(times * steps, rate, seed))
    else:
        seconds = run("alignment", [*modules, spelling], reading_tokens, batch, Schedule(steps, LEARNING_RATE, seed))
    return {"seconds": round(seconds, 1)} | spelling.achieved(cities[0].city, cities[0].folds[-1], kind)
