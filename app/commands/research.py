"""The commands that train, study and time models."""

import argparse
import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from app.commands import experiments
from galm.errors import GalmError

if TYPE_CHECKING:
    from galm.settings import Settings

VECTORS_HELP = "POI vectors from another model: a CSV of the POI id and numbers"


def register(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("adapt", help="fit a city's POI vectors and PAM projector for a model")
    parser.add_argument("--city", metavar="NAME", required=True)
    parser.add_argument(
        "--model", metavar="M", default="ga-llm", help="ga-llm (default), ga-llm-paper, or a checkpoint"
    )
    parser.add_argument("--vectors", metavar="FILE", type=Path, help=VECTORS_HELP)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=run_adapt)

    parser = commands.add_parser("train", help="train a model; the same command resumes it")
    parser.add_argument("--city", metavar="NAME", nargs="+", action="extend", required=True)
    parser.add_argument("--preset", metavar="P", default="ga-llm", help="default: ga-llm; see docs/training.md")
    parser.add_argument("--backbone", metavar="HUB_ID", help="any causal language model")
    parser.add_argument("--out", metavar="DIR", type=Path, required=True)
    parser.add_argument("--set", metavar="NAME=VALUE", nargs="+", action="extend", default=[], help="such as epochs=2")
    parser.add_argument("--vectors", metavar="FILE", type=Path, nargs="+", help=f"{VECTORS_HELP}; one for each city")
    parser.set_defaults(run=run_train)

    parser = commands.add_parser("rescore", help="give a tuned text model a new rescoring head")
    parser.add_argument("--model", metavar="M", required=True, help="ga-llm-paper, llm4poi, or a checkpoint")
    parser.add_argument("--city", metavar="NAME", nargs="+", action="extend", required=True, help="as it was tuned on")
    parser.add_argument("--out", metavar="DIR", type=Path, required=True)
    parser.add_argument(
        "--set", metavar="NAME=VALUE", nargs="+", action="extend", default=[], help="see docs/training.md"
    )
    parser.set_defaults(run=run_rescore)

    experiments.register(commands)

    parser = commands.add_parser("bench", help="time the models through every interface")
    parser.add_argument("parts", metavar="PART", nargs="*", help="default: python api cli; see docs/speed.md")
    parser.add_argument("--city", metavar="NAME", help="default: nyc, or else the first city")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--model", metavar="M", nargs="+", help="time only these (default: all that ship)")
    parser.set_defaults(run=run_bench)


def run_adapt(given: argparse.Namespace) -> None:
    from galm.store import open_city
    from training.adapt import adapt

    result = adapt(open_city(given.city), given.model, given.vectors)
    if given.json:
        print(json.dumps(result._asdict()))
        return
    print(f"On {result.before['queries']:,} validation check-ins:")
    for moment, figures in (("before", result.before), ("after", result.after)):
        print(f"  {moment:7}" + "  ".join(f"{name} {figures[name]:.4f}" for name in ("acc@1", "acc@5", "mrr")))
    print(f"Kept the new part: {given.model} uses it from now on." if result.kept else "No better, so nothing changed.")


def chosen_settings(given: argparse.Namespace) -> "Settings":
    from galm.settings import PRESETS

    if given.preset not in PRESETS:
        raise GalmError(f"There is no preset {given.preset!r}; there are {', '.join(PRESETS)}.")
    backbone = {"backbone": given.backbone} if given.backbone else {}
    return PRESETS[given.preset].changed(**backbone | assigned(given.set))


def assigned(assignments: list[str]) -> dict[str, object]:
    changes: dict[str, object] = {}
    for assignment in assignments:
        name, _, text = assignment.partition("=")
        if name in ("without_features", "likely_waits"):
            changes[name] = tuple(filter(None, text.split(",")))
        else:
            changes[name] = None if text.lower() == "null" else text
    return changes


def run_train(given: argparse.Namespace) -> None:
    from galm.store import open_city

    settings, cities = chosen_settings(given), [open_city(name) for name in dict.fromkeys(given.city)]
    if given.vectors and len(given.vectors) != len(cities):
        raise GalmError("--vectors takes one file for each city, in the same order.")
    from training.train import train

    command = ["galm", "train", "--city", *given.city, "--preset", given.preset]
    command += ["--backbone", given.backbone] * bool(given.backbone) + ["--set", *given.set] * bool(given.set)
    vectors = {city.name: path for city, path in zip(cities, given.vectors or [], strict=False)}
    train(cities, settings, given.out, shlex.join([*command, "--out", given.out.name]), vectors)
    print(f"Trained. Try: galm evaluate --city {shlex.quote(cities[0].name)} --split val --model {given.out}")


def run_rescore(given: argparse.Namespace) -> None:
    from galm import catalog
    from galm.store import open_city
    from training.rescoring import rescore

    cities = [open_city(name) for name in dict.fromkeys(given.city)]
    tuned = getattr(catalog.load(given.model), "checkpoint", None)
    if tuned is None:
        raise GalmError(f"{given.model} has no checkpoint, and so no beam to rescore.")
    rescore(tuned, cities, given.out, assigned(given.set))
    print(f"Trained. Try: galm evaluate --city {shlex.quote(cities[0].name)} --split val --model {given.out}")


def run_bench(given: argparse.Namespace) -> None:
    from app.bench.suite import as_text, measure

    report = measure(given.parts, given.city, given.model)
    print(json.dumps(report) if given.json else as_text(report))
