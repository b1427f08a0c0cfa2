import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import torch

from app.cli import main
from galm import catalog, geo
from galm.checkpoint import Checkpoint, save_checkpoint
from galm.checkpoint.weights import read_weights
from galm.data.checkins import COLUMNS
from galm.data.city import City
from galm.errors import GalmError
from galm.model.model import Model
from galm.predictors.llm import LanguagePredictor
from galm.settings import PRESETS
from galm.store import Store
from tests.models.small import GALM, QUICK, QUICK_FLAGS, QUICK_TEXT, ROOT, some_queries
from training import alignment, loop
from training.adapt import adapt
from training.alignment import align
from training.evaluation.evaluate import evaluate
from training.examples import plan
from training.train import fresh_model, train, tune
from training.training_city import TrainingCity


def weights_in(folder):
    return {
        f"{path.name}/{name}": w for path in folder.rglob("*.safetensors") for name, w in read_weights(path).items()
    }


def largest_gap(first, second):
    first, second = weights_in(first), weights_in(second)
    assert first.keys() == second.keys()
    return max((first[name] - second[name]).abs().max().item() for name in first)


@pytest.mark.parametrize(
    "settings", [QUICK.changed(alignment_steps=2), PRESETS["ga-llm-paper"].changed(**QUICK_TEXT | {"epochs": 0.3})]
)
def test_a_short_run_lowers_the_loss_moves_every_module_and_is_saved_whole(settings, village, tmp_path):
    model = fresh_model(settings.changed(warmup_steps=2))
    city = TrainingCity.of(village, model, tmp_path)
    examples = [draw.example(village, 0) for draw in plan([village], settings.changed(epochs=1), 16)[0].draws]
    watched = {"gcim": model.encoder.gcim, "pam": city.part.pam, "lora": model.encoder.llm}

    def snapshot():
        trainable = {k: [w.flatten() for w in m.parameters() if w.requires_grad] for k, m in watched.items()}
        return {name: torch.cat(weights).detach() for name, weights in trainable.items()}

    def moved(since):
        return {name for name, weights in snapshot().items() if not torch.equal(weights, since[name])}

    before = model.eval()(city.folds[-1], examples)[0].item()
    model.train()
    for stage, expected, figure in (("gps", {"gcim"}, "median_error_km"), ("poi", {"pam"}, "ids_spelled")):
        start = snapshot()
        assert set(align(model, [city], stage, None)) == {"seconds", figure}
        assert moved(start) == expected
    start = snapshot()
    tune(model, [city], model.trained(), settings.training.batch)
    assert moved(start) == {"gcim", "pam", "lora"}
    assert model.eval()(city.folds[-1], examples)[0].item() < 0.9 * before

    save_checkpoint(tmp_path / "out", model, {"village": city.part}, {})
    loaded = LanguagePredictor.of("loaded", Checkpoint.open(tmp_path / "out"), model.backbone)
    [query] = some_queries(village, 1)
    expected = LanguagePredictor("live", model, [city.part]).rank(village, query)
    assert loaded.cities.part(village) is not None
    assert loaded.rank(village, query).probabilities == pytest.approx(expected.probabilities, abs=5e-3)


def test_digit_codes_teach_a_poi_token_to_spell_its_id(village, tmp_path, monkeypatch):
    monkeypatch.setitem(alignment.COPYING, "poi", (4, 64, 5e-3))
    model = fresh_model(QUICK.changed(alignment_steps=60, alignment_batch=16, digit_codes=True))
    assert align(model, [TrainingCity.of(village, model, tmp_path)], "poi", None)["ids_spelled"] > 10 / village.known


@pytest.mark.parametrize(("digits", "km"), [(alignment.COARSE_FIRST, 0.7), (alignment.ALL_DIGITS, 0.07)])
def test_rightly_spelled_coordinates_are_within_half_a_square(village, digits, km):
    coordinates = alignment.Coordinates(village, digits)
    assert village.places["longitude"].min() < -74 < village.places["longitude"].max()
    for poi, number in enumerate(coordinates.numbers().tolist()):
        assert geo.distance_km(coordinates.point(f"{number:0{len(digits)}}"), village.point(poi)) < km


def test_the_curve_ends_on_the_checkpoints_figures_and_changes_no_weight(village, trained, tmp_path):
    train([village], QUICK.changed(validation_queries=20), tmp_path)
    curve = pd.read_csv(tmp_path / "training.csv")
    assert curve["step"].iat[-1] == Checkpoint.open(tmp_path).training["tuning"]["steps"]
    assert curve["training_loss"].iat[-1] < curve["training_loss"].iat[0]
    assert curve["validation_log_loss"].count() == 4
    figures = evaluate(catalog.load(tmp_path), village, split="val", limit=20).figures()
    assert curve["validation_log_loss"].iat[-1] == pytest.approx(figures["log_loss"], abs=0.02)
    assert largest_gap(tmp_path, trained) < 1e-3 or torch.cuda.is_available()


@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA adds in no fixed order")
def test_an_interrupted_run_resumes_to_the_same_weights_whatever_is_held_out(village, trained, tmp_path, monkeypatch):
    changed = village.checkins.drop(columns="poi")
    changed.loc[~village.train, "local_time"] += pd.Timedelta(hours=5)
    city, steps, real_loss = City.from_checkins("village", changed, simulated=True), [], Model.forward

    def loss(*arguments):
        steps.append(1)
        if len(steps) == 6:
            raise KeyboardInterrupt
        return real_loss(*arguments)

    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    monkeypatch.setattr(Model, "forward", loss)
    with pytest.raises(KeyboardInterrupt):
        train([city], QUICK, tmp_path)
    train([city], QUICK, tmp_path)
    assert len(steps) == Checkpoint.open(tmp_path).training["tuning"]["steps"] + 1
    assert largest_gap(tmp_path, trained) < 1e-3


def test_a_killed_command_goes_on_and_a_finished_folder_is_never_overwritten(village, tmp_path):
    Store().add("village", village.checkins)
    arguments = ["train", "--city", "village", "--out", str(tmp_path / "out"), *QUICK_FLAGS]
    with subprocess.Popen([*GALM, *arguments], cwd=ROOT, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(tmp_path.glob("out/training.csv")):
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
    with pytest.raises(GalmError, match="neither a checkpoint"):
        catalog.load(tmp_path / "out")
    assert main(arguments) == 0
    assert len(catalog.load(tmp_path / "out").rank(village, some_queries(village, 1)[0]).top(3)) == 3
    with pytest.raises(GalmError, match="already holds another checkpoint"):
        train([village], QUICK.changed(seed=1), tmp_path / "out")


@pytest.mark.skipif(torch.cuda.is_available(), reason="the two processes run on the CPU")
def test_two_processes_make_the_same_update_as_one(village, tmp_path):
    Store().add("village", village.checkins)
    # Dropout draws differently in each process.
    flags = [*QUICK_FLAGS, "dropout=0", "muon=false", "epochs=0.2", "warmup_steps=1", "average=0"]
    arguments = ["train", "--city", "village", *flags, "--out"]
    assert main([*arguments, str(tmp_path / "one")]) == 0
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"]
    launch += ["--main_process_port", str(20_000 + os.getpid() % 10_000), "-m", "app.cli", *arguments, tmp_path / "two"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run(launch, cwd=ROOT, env=environment, check=True, timeout=600)

    assert Checkpoint.open(tmp_path / "two").training["processes"] == 2
    one, two = (
        torch.cat([w.flatten() for _, w in sorted(weights_in(tmp_path / run).items())]) for run in ("one", "two")
    )
    # Adam takes a full step on a gradient that is only rounding, so a few weights may differ by a step.
    assert ((one - two).abs() > 0.1 * QUICK.training.learning_rate).float().mean() < 0.002


@pytest.mark.parametrize(
    "settings",
    [
        QUICK.changed(backbone="openai-community/gpt2", epochs=0.2),
        PRESETS["llm4poi"].changed(backbone="openai-community/gpt2", **QUICK_TEXT),
        QUICK.changed(hand_made_features=False, bit_planes=False, poi_vectors="sequential", epochs=0.2),
        PRESETS["ga-llm-7b"].changed(backbone=QUICK.backbone, **QUICK_TEXT),
        QUICK.changed(depth=0, poi_tokens=True, fourier=False, epochs=0.2),
    ],
    ids=["gpt2", "gpt2 text", "tokens alone", "the paper's recipe", "no LLM"],
)
def test_other_backbones_and_recipes_train_and_predict(settings, village, tmp_path):
    train([village], settings, tmp_path)
    predictor = catalog.load(tmp_path)
    assert (predictor.facts.backbone, predictor.facts.depth) == (settings.backbone, settings.architecture.depth)
    assert len(predictor.rank(village, some_queries(village, 1)[0]).top(10)) == 10
    adapters = [weight for name, weight in weights_in(tmp_path).items() if "lora_B" in name]
    assert any(weight.any() for weight in adapters) == bool(settings.architecture.depth)


def test_pam_takes_vectors_of_any_width_from_a_file(village, tmp_path):
    table = pd.DataFrame(
        np.random.default_rng(0).normal(size=(village.known, 5)), village.places["poi_id"][: village.known]
    )
    table[1:].to_csv(tmp_path / "vectors.csv")
    train([village], QUICK.changed(epochs=0.2), tmp_path / "out", vectors={"village": tmp_path / "vectors.csv"})
    predictor = catalog.load(tmp_path / "out")
    assert predictor.cities.part(village).pam.vectors.shape == (village.known + 1, 5)
    assert predictor.rank_batch(village, some_queries(village, 1))[0].probabilities[0] > 0  # the POI without a vector

    table[:3].to_csv(tmp_path / "few.csv")
    with pytest.raises(GalmError, match="has vectors for 3 of"):
        train([village], QUICK, tmp_path / "other", vectors={"village": tmp_path / "few.csv"})


def neighbourhoods():
    """Ten groups of twelve places that look alike. Each person makes one trip to five places of one group."""
    random, user = np.random.default_rng(0), np.arange(500).repeat(5)
    pois = user % 10 * 12 + np.concatenate([random.permutation(12)[:5] for _ in range(500)])
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(user)), "h")
    split = np.where((user >= 450) & (np.arange(len(user)) % 5 > 0), "val", "train")
    columns = {"user_id": user, "poi_id": pois, "name": "", "category": "Shop", "latitude": 1.0, "longitude": 1.0}
    columns |= {"utc_time": times, "local_time": times, "split": split, "trajectory_id": user}
    return City.from_checkins("neighbourhoods", pd.DataFrame(columns).astype(COLUMNS), simulated=True)


def test_adapting_keeps_a_part_that_helps_and_drops_one_that_does_not(tmp_path):
    """The model has lost its part, and only true POI vectors can tell it which places go together."""
    city, folder, noise = neighbourhoods(), tmp_path / "model", tmp_path / "noise.csv"
    train([city], QUICK.changed(hand_made_features=False, gcim=False, depth=0, no_pam_share=0, epochs=2), folder)
    record = json.loads((folder / "checkpoint.json").read_text())
    (folder / "checkpoint.json").write_text(json.dumps(record | {"parts": []}))
    shipped = weights_in(folder)

    def served_figures():
        return evaluate(catalog.load(folder), city, split="val", targets="steps").figures()

    first = adapt(city, folder, steps=5)
    assert first.kept and first.after["acc@10"] > first.before["acc@10"] + 0.2
    assert served_figures() == pytest.approx(first.after, abs=1e-4)

    values = np.random.default_rng(0).normal(size=(city.known, 2))
    pd.DataFrame(values, city.places["poi_id"][: city.known]).to_csv(noise)
    second = adapt(city, folder, noise, steps=1)
    assert not second.kept
    assert served_figures() == pytest.approx(first.after, abs=1e-4)
    assert all(torch.equal(weight, shipped[name]) for name, weight in weights_in(folder).items())


def test_a_city_too_small_to_train_on_is_refused(village, tmp_path):
    with pytest.raises(GalmError, match="too few training check-ins"):
        train([City.from_checkins("tiny", village.checkins.assign(split=""))], QUICK, tmp_path)
