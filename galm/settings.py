"""A model's settings: what it is, how it is trained, and how it is asked. docs/training.md lists them."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from galm.errors import GalmError

# The candidates' hand-made geography. GPS tokens do its job, and only checkpoints of format 1 still need it.
REPLACED_BY_GPS_TOKENS = ("distance_to_here", "distance_to_previous", *(f"tile_{n}_votes" for n in (18, 16, 14, 12)))


def share(default: float, **options: Any) -> Any:
    return Field(default, ge=0, le=1, **options)


def ascending(values: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(sorted(set(values)))


class Group(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_by_name=True)


class Architecture(Group):
    backbone: str = "HuggingFaceTB/SmolLM2-135M"
    depth: NonNegativeInt | None = 3  # layers of the backbone in use: None for all, 0 for no LLM
    lora_rank: PositiveInt = 16  # on the attention projections; alpha is twice this

    # `compact` goes with the pointer head. `terse` and `full` are text, and go with the generative head.
    prompt: Literal["compact", "terse", "full"] = "compact"
    prompt_tokens: PositiveInt = 32
    memory: PositiveInt = 600  # check-ins of a history that count

    gcim: bool = True
    gram_width: PositiveInt = 64
    fourier: bool = True
    bit_planes: bool = True  # equation 3 reads the quadkey's x and y bits; or else its digits, as in the paper
    pam: bool = True
    poi_tokens: bool = False  # a trained token per POI in place of PAM's projector

    # The pointer head.
    trajectory_prompt: bool = True  # the prompt holds the current trajectory alone, and no older check-ins
    open_time: bool = True  # the prompt is blind to the target's time, and the model can predict that time
    token_readout: bool = True  # places are scored by their own GPS and POI tokens
    hand_made_features: bool = True
    without_features: tuple[str, ...] = REPLACED_BY_GPS_TOKENS  # names from galm.model.pointer.*_features
    vote_width: PositiveInt = 96
    repeat_width: PositiveInt = 160
    explore_width: PositiveInt = 48

    # The generative head.
    similar_checkins: NonNegativeInt = 0  # room for LLM4POI's similar trajectories
    geography_as_text: bool = False
    rescoring: bool = False  # a small head rescores the beam by each place's own tokens

    @property
    def pointer(self) -> bool:
        return self.prompt == "compact"

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        text = not self.pointer
        if self.prompt_tokens < (128 if text else 8) or (text and self.depth == 0):
            raise ValueError("a compact prompt needs 8 tokens or more; a text prompt 128, and a depth above 0")
        if self.rescoring and not text:
            raise ValueError("only a text prompt has a beam for rescoring")
        return self


class Training(Group):
    seed: NonNegativeInt = 0
    folds: PositiveInt = Field(default=16, alias="eras")  # points in time at which statistics and POI vectors are taken
    poi_vectors: Literal["graph", "sequential"] = "graph"
    sequential_epochs: PositiveInt = 2  # in each fold
    alignment_steps: NonNegativeInt = 0  # of each stage
    alignment_batch: PositiveInt = 64
    digit_codes: bool = False  # align by way of a vector for each digit, which needs far fewer passes of the LLM

    epochs: PositiveFloat = 4
    batch: PositiveInt = 64  # examples
    learning_rate: PositiveFloat = 6e-3
    muon: bool = True  # for the linear layers, in place of AdamW
    warmup_steps: NonNegativeInt = 20
    decay: bool = True  # a cosine to zero, or else a constant rate
    weight_decay: NonNegativeFloat = 0.05
    dropout: float = share(0.1)
    average: float = share(0.99)  # the checkpoint is this exponential average of the weights
    keep_quantized: bool = False  # train over NF4 with gradient checkpointing: slower, but a 7B model fits
    rescoring_epochs: PositiveFloat = 2
    validation_queries: NonNegativeInt = 1500  # for the curve in training.csv

    num_targets: PositiveInt = Field(default=16, alias="asks")  # check-ins of a trajectory in one example, at most
    stale_share: float = share(0.5)  # examples whose history stops weeks before their trajectory, as in the benchmark
    thinning: float = share(0.4)  # of a history, forgotten at random
    no_pam_share: float = share(0.2)  # batches without PAM, as in a city that has no POI vectors
    newcomer_share: float = share(0.125)  # people who are left out of a fold's statistics and POI vectors
    open_time_share: float = share(0.2)  # questions that do not give the target's time
    ahead_share: float = share(0.2)  # questions that hide about a day of the latest check-ins


class Inference(Group):
    # How strongly the pointer is told that the target ends its trajectory: in the benchmark, where it always does,
    # and anywhere else.
    benchmark_ending: float = share(1.0, alias="closing")
    natural_ending: float = share(0.0)
    # Of the choice among visited places. It keeps their order and their sum, so new places may pass some of them.
    temperature: PositiveFloat = 1.1
    # With the time open, the pointer is also asked about this many hours later, and weighs each by how likely it is.
    likely_waits: Annotated[tuple[PositiveFloat, ...], AfterValidator(ascending)] = (0.1, 0.75, 3.0, 9.0, 16.0, 21.0)
    days_off_floor: float = share(0.1)  # what a regular place keeps on a weekday without any visit; 1 for no such rule
    # The exponents of the LLM's probability and of the rescoring head's odds. 1 and 0 leave the beam as it is.
    beam_weight: PositiveFloat = 0.8
    rescoring_weight: NonNegativeFloat = 0.75
    live_statistics: bool = True  # outside the benchmark, of all earlier check-ins; or else of the training rows


class Settings(Group):
    architecture: Architecture = Architecture()
    training: Training = Training()
    inference: Inference = Inference()

    @property
    def backbone(self) -> str:
        return self.architecture.backbone

    def changed(self, **changes: Any) -> "Settings":
        """A copy with other values. Names are flat, as in `--set`, and values may be text."""
        groups = self.model_dump()
        for name, value in changes.items():
            if name not in NAMES:
                raise GalmError(f"There is no setting {name!r}; there are {', '.join(NAMES)}.")
            group, field = NAMES[name]
            groups[group][field] = value
        return Settings.parse(groups)

    @classmethod
    def parse(cls, groups: Any) -> "Settings":
        try:
            return cls.model_validate(groups)
        except ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
            if len(first["loc"]) < 2:
                raise GalmError(f"The settings do not fit together: {reason}.") from None
            raise GalmError(f"The setting {first['loc'][1]} cannot be {first['input']!r}: it {reason}.") from None


NAMES = {
    name: (group, field)
    for group, defaults in Settings()
    for field, info in type(defaults).model_fields.items()
    for name in (field, info.alias or field)
}

_TEXT = Settings().changed(
    depth=None,
    prompt="terse",
    prompt_tokens=768,
    gram_width=128,
    bit_planes=False,
    open_time=False,
    poi_vectors="sequential",
    folds=8,
    alignment_steps=60,
    epochs=1.5,
    batch=16,
    learning_rate=1.5e-3,
    muon=False,
    weight_decay=0.0,
    dropout=0.0,
    validation_queries=50,
    stale_share=0.6,
    thinning=0.0,
    no_pam_share=0.1,
    newcomer_share=0.0,
)
_PAPER = _TEXT.changed(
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
_GA_LLM = _TEXT.changed(alignment_steps=250, alignment_batch=512)
_LLM4POI = _TEXT.changed(gcim=False, pam=False, similar_checkins=12)
PRESETS = {
    "ga-llm": Settings(),
    "ga-llm-paper": _GA_LLM.changed(
        rescoring=True, beam_weight=0.6, rescoring_weight=1.1, digit_codes=True, alignment_steps=800, alignment_batch=16
    ),
    "llm4poi": _LLM4POI.changed(rescoring=True, beam_weight=0.65, rescoring_weight=0.9),
    "ga-llm-as-written": _GA_LLM,
    "llm4poi-as-written": _LLM4POI,
    "ga-llm-7b": _PAPER,
    "llm4poi-7b": _PAPER.changed(gcim=False, pam=False, similar_checkins=200),
}
