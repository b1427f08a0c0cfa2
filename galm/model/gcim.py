"""The Geographic Coordinate Injection Module (section 4.2 of the paper): a quadkey becomes one token.

One departure is the default. Equation 3 is linear in the quadkey's digits, and a digit is x bit + 2 * y bit, so its
angles cannot tell the two directions apart. Given the two bit planes, with bit i weighted by its place value, the same
equation gives Fourier features of (x, y). Their dot product falls with distance, anywhere on Earth.
"""

import math
from functools import cache

import torch
from torch import Tensor, nn

from galm.geo import EARTH_RADIUS_KM, LEVEL
from galm.settings import Architecture

GRAM = 6
FREQUENCIES = 128
GAMMA = 10.0
FINEST_KM, COARSEST_KM = 0.12, 40.0  # the length scales of the bit planes' frequencies, at the equator
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))  # spreads their directions evenly
GRAM_SCALE = 0.25  # beside the bit planes, so that nearness decides which tokens are alike


class GCIM(nn.Module):
    def __init__(self, architecture: Architecture, token_width: int) -> None:
        super().__init__()
        width = architecture.gram_width
        self.grams = nn.Embedding(4**GRAM, width)
        nn.init.normal_(self.grams.weight, std=0.1)  # small, so that a gram that training never met says little
        self.positions = nn.Parameter(0.1 * torch.randn(LEVEL - GRAM + 1, width))
        self.attention = nn.Sequential(
            *(nn.TransformerEncoderLayer(width, 1, 2 * width, dropout=0.0, batch_first=True) for _ in range(2))
        )
        self.has_fourier, self.bit_planes = architecture.fourier, architecture.fourier and architecture.bit_planes
        if self.has_fourier and not self.bit_planes:
            self.frequencies = nn.Parameter(torch.randn(FREQUENCIES, LEVEL) / GAMMA)
        self.project = nn.Linear(width + 2 * FREQUENCIES * self.has_fourier, token_width)

    def fourier(self, tiles: Tensor) -> Tensor:
        """Equation 3 before its scaling: [POIs] quadkeys as base-4 integers -> [POIs, 2 * FREQUENCIES]."""
        return bit_plane_features(tiles) if self.bit_planes else waves(prefixes(tiles) % 4, self.frequencies)

    def forward(self, tiles: Tensor) -> Tensor:
        """[POIs] quadkeys -> [POIs, token width]."""
        grams = self.grams(prefixes(tiles)[:, GRAM - 1 :] % 4**GRAM) + self.positions  # overlapping n-grams (4.2.2)
        features = self.attention(grams).mean(1)
        if self.bit_planes:
            features = torch.cat([GRAM_SCALE * features, self.fourier(tiles)], -1)
        elif self.has_fourier:
            features = torch.cat([features, self.fourier(tiles) / (2 * FREQUENCIES) ** 0.5], -1)
        return self.project(features)


def prefixes(tiles: Tensor) -> Tensor:
    """[POIs, LEVEL]: the tile that holds each POI at every level."""
    return tiles[:, None] >> 2 * torch.arange(LEVEL - 1, -1, -1, device=tiles.device)


def waves(inputs: Tensor, frequencies: Tensor) -> Tensor:
    angles = (inputs.to(frequencies.dtype) @ frequencies.T).remainder(2 * math.pi).float()
    return torch.cat([angles.cos(), angles.sin()], -1)


def bit_plane_features(tiles: Tensor) -> Tensor:
    digits = prefixes(tiles) % 4
    return waves(torch.cat([digits & 1, digits >> 1], -1), place_value_weights(tiles.device))


@cache
def place_value_weights(device: torch.device) -> Tensor:
    """[FREQUENCIES, 2 * LEVEL], finest scale first. Angles reach a million radians, which needs float64."""
    step = torch.arange(FREQUENCIES, dtype=torch.float64)
    scales_km = FINEST_KM * (COARSEST_KM / FINEST_KM) ** (step / (FREQUENCIES - 1))
    directions = torch.stack([(GOLDEN_ANGLE * step).cos(), (GOLDEN_ANGLE * step).sin()], -1)
    bit_km = 2 * math.pi * EARTH_RADIUS_KM * 0.5 ** torch.arange(1, LEVEL + 1, dtype=torch.float64)
    return ((directions / scales_km[:, None])[..., None] * bit_km).flatten(1).to(device)
