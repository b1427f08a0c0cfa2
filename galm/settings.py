"""Every model is one setting of the same class."""

from dataclasses import dataclass, fields, replace
from typing import Literal, get_args

from galm.errors import GalmError


@dataclass(frozen=True)
class Settings:
    backbone: str = "HuggingFaceTB/SmolLM2-135M"
    depth: int | None = 6  # layers of the backbone in use: None for all, 0 for no LLM
    lora_rank: int = 16  # on the attention projections; alpha is twice this

    # `compact` is read out by the pointer; `terse` and `full` are text, and the model writes the POI's id.
    prompt: Literal["compact", "terse", "full"] = "compact"
    prompt_tokens: int = 32
    memory: int = 600  # check-ins of a history that count
    similar_checkins: int = 0  # room for LLM4POI's similar trajectories
    geography_as_text: bool = False

    gcim: bool = True
    fourier: bool = True
    pam: bool = True
    poi_tokens: bool = False  # a trained token per POI in place of PAM's projector

    # The pointer learns whether an answer ends its trajectory. Nobody knows that in advance, so every prediction
    # assumes this much of it.
    closing: float = 0.75
    temperature: float = 1.08  # of the choice among earlier places; it changes probabilities, not their order

    seed: int = 0
    eras: int = 8  # points in time at which the city's statistics and POI vectors are taken
    sequential_epochs: int = 2  # an era
    alignment_steps: int = 60  # a stage
    alignment_batch: int = 64
    epochs: float = 7
    batch: int = 256
    asks: int = 16  # answers an example, at most
    learning_rate: float = 3e-3
    warmup_steps: int = 20
    decay: bool = True  # a cosine to zero, or else a constant rate
    weight_decay: float = 0.05
    dropout: float = 0.1
    average: float = 0.99  # the checkpoint is this exponential average of the weights
    stale_share: float = 0.6  # examples whose history stops weeks before their trajectory, as in the benchmark
    thinning: float = 0.4  # of a history, forgotten at random
    no_pam_share: float = 0.25  # batches without PAM, as in a city that has no POI vectors
    keep_quantized: bool = False  # train over NF4 with gradient checkpointing: slower, but a 7B model fits

    def __post_init__(self) -> None:
        for field in fields(self):
            value, kinds = getattr(self, field.name), {float: int | float}.get(field.type, field.type)  # type: ignore[arg-type]
            fits = value in get_args(kinds) if field.name == "prompt" else isinstance(value, kinds)  # type: ignore[arg-type]
            if not fits or (isinstance(value, int | float) and not value >= 0):
                raise GalmError(f"The setting {field.name} cannot be {value!r}.")
        if not all(
            (self.lora_rank, self.memory, self.eras, self.sequential_epochs, self.epochs, self.batch, self.asks)
        ):
            raise GalmError("Ranks, counts and sizes among the settings must be above 0.")
        if self.prompt_tokens < (8 if self.prompt == "compact" else 128) or (
            self.prompt != "compact" and self.depth == 0
        ):
            raise GalmError("A compact prompt needs 8 tokens or more; a text prompt 128, and a depth above 0.")


_TEXT = Settings(
    depth=None,
    prompt="terse",
    prompt_tokens=768,
    epochs=1.5,
    batch=16,
    learning_rate=1.5e-3,
    weight_decay=0.0,
    dropout=0.0,
    thinning=0.0,
    no_pam_share=0.1,
)
_PAPER = replace(
    _TEXT,
    backbone="Yukang/Llama-2-7b-longlora-32k-ft",
    lora_rank=8,
    prompt="full",
    prompt_tokens=32_768,
    alignment_steps=1000,
    epochs=3,
    batch=1,
    learning_rate=2e-5,
    decay=False,
    average=0.0,
    stale_share=0.0,
    no_pam_share=0.0,
    keep_quantized=True,
)
PRESETS = {
    "ga-llm": Settings(),
    "ga-llm-paper": replace(_TEXT, alignment_steps=250, alignment_batch=512),
    "llm4poi": replace(_TEXT, gcim=False, pam=False, similar_checkins=12),
    "ga-llm-7b": _PAPER,
    "llm4poi-7b": replace(_PAPER, gcim=False, pam=False, similar_checkins=200),
}
