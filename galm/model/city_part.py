"""The weights that belong to one city. All others are shared, so a model also works in a city without a part."""

import numpy as np
import pandas as pd
from torch import Tensor, nn

from galm.model.pam import PAM


class CityPart(nn.Module):
    keys: Tensor
    graph_vectors: Tensor | None

    def __init__(self, keys: Tensor, pam: PAM | None, poi_query: nn.Linear | None) -> None:
        super().__init__()
        self.register_buffer("keys", keys)  # [POIs] see `City.keys`; a POI's place here is the id that a prompt shows
        self.register_buffer("graph_vectors", None)  # [1 + POIs, width] for a rescoring head, with rows as PAM's
        self.pam = pam
        self.poi_query = poi_query  # from the pointer's context into this city's vector space

    def numbers(self, keys: np.ndarray) -> np.ndarray:
        """This part's own number for each key, or -1."""
        return pd.Index(self.keys.cpu().numpy()).get_indexer(keys)
