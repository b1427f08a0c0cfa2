"""Each model with one part left out or replaced."""

from training.evaluation import published
from training.evaluation.formats import estimate
from training.experiments.runs import POINTER_ABLATIONS, SHORT, TEXT_ABLATIONS, VALIDATION, ablation
from training.experiments.study import Measurement, Study, difference, figures, row
from training.experiments.workspace import Workspace


def pointer_variant(workspace: Workspace, label: str) -> Measurement:
    test = workspace.results(ablation("pointer", label))
    variant, full = (workspace.results(ablation("pointer", name), **VALIDATION) for name in (label, "full"))
    accuracy, new_places = figures(variant, "acc@1", "new_place_acc@10")
    return Measurement([*figures(test, "acc@1"), accuracy, difference(variant, full), new_places])


POINTER = Study(
    "Ablations of ga-llm",
    "Each row is the `ga-llm` preset trained on New York alone, with one seed. Validation is every check-in that has "
    "a predecessor in its trajectory. Without GCIM or PAM the pointer still has its hand-made features, such as "
    "distances and transition counts.",
    ["Variant", "Test Acc@1", "Validation Acc@1", "Against full", "Validation Acc@10, new places"],
    [
        row(label, [ablation("pointer", label), ablation("pointer", "full")], pointer_variant, label)
        for label in POINTER_ABLATIONS
    ],
)


def text_variant(workspace: Workspace, label: str) -> Measurement:
    variant, full = (workspace.results(ablation("text", name)) for name in (label, "full"))
    first, fifth = figures(variant, "acc@1", "acc@5")
    return Measurement([first, difference(variant, full), fifth, estimate(published.ABLATIONS.get(label))])


TEXT = Study(
    "Ablations of the text models",
    f"New York test. Every row has full depth and the same reduced budget: prompts of {SHORT['prompt_tokens']} "
    f"tokens, {SHORT['epochs']} epochs, one seed, no rescoring head. The first six vary "
    "`ga-llm-as-written`; the last three have no soft tokens. The paper's new-token row has no GCIM either.",
    ["Variant", "Acc@1", "Against full", "Acc@5", "Published Acc@1, 7B"],
    [row(label, [ablation("text", label), ablation("text", "full")], text_variant, label) for label in TEXT_ABLATIONS],
)
