import json
import os
import resource
import shutil
import signal
import socket

import pytest
import torch
from safetensors.torch import load_file

from galm import catalog
from galm.checkpoint import FORMAT, Checkpoint
from galm.checkpoint.weights import read_weights, write_weights
from galm.errors import GalmError
from galm.model.backbone import Backbone
from galm.paths import CHECKPOINTS
from galm.settings import NAMES, PRESETS, Settings
from tests.models.small import FIXTURES, galm, some_queries

LLMS = [name for name in catalog.SHIPPED if name != "habit"]
UNSHARED = {"alignment_steps", "alignment_batch", "digit_codes", "validation_queries"}  # see docs/training.md
WEIGHTS = {"beam_weight", "rescoring_weight"}


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(CHECKPOINTS / "ga-llm", tmp_path / "copy")


def edit(folder, change):
    record = json.loads((folder / "checkpoint.json").read_text())
    change(record)
    (folder / "checkpoint.json").write_text(json.dumps(record))


@pytest.mark.parametrize("name", LLMS)
def test_a_shipped_checkpoint_is_its_preset_in_small_files_without_pickles(name):
    settings, preset = Checkpoint.open(CHECKPOINTS / name).settings, PRESETS[name]
    assert settings.architecture == preset.architecture
    assert settings.training.model_dump(exclude=UNSHARED) == preset.training.model_dump(exclude=UNSHARED)
    assert settings.inference == preset.inference or not settings.architecture.pointer
    assert settings.inference.model_dump(include=WEIGHTS) == preset.inference.model_dump(include=WEIGHTS)
    files = [path for path in (CHECKPOINTS / name).rglob("*") if path.is_file()]
    assert {path.suffix for path in files} <= {".csv", ".json", ".md", ".safetensors"}
    assert max(path.stat().st_size for path in files) < 10**7


def test_the_text_models_had_the_same_data_and_budget():
    first, second = (Checkpoint.open(CHECKPOINTS / name) for name in ("llm4poi", "ga-llm-paper"))
    alignment = {"alignment_steps", "alignment_batch"}
    assert first.settings.training.model_dump(exclude=alignment) == second.settings.training.model_dump(
        exclude=alignment
    )
    assert first.settings.architecture.prompt_tokens == second.settings.architecture.prompt_tokens
    for key in ("steps", "examples"):
        assert first.training["tuning"][key] == second.training["tuning"][key]
    for key in ("steps", "questions"):
        assert first.training["rescoring"][key] == second.training["rescoring"][key]
    assert first.training["cities"] == second.training["cities"]


@pytest.mark.parametrize("name", LLMS)
def test_no_shipped_model_was_fitted_on_the_sample_city(name, sample):
    assert catalog.load(name).trained_until(sample) is None
    assert catalog.load(name).cities.part(sample) is None


def test_a_city_part_holds_hashes_and_vectors_and_no_ids(trained, village):
    [path] = trained.glob("cities/village-*")
    assert load_file(path)["keys"].tolist() == village.keys[: village.known].tolist()
    ids = [poi_id.encode() for poi_id in village.places["poi_id"] if len(poi_id) > 5]
    assert ids and not any(poi_id in path.read_bytes() for poi_id in ids)


def test_a_part_adapted_under_format_1_is_still_used(tmp_path, sample):
    """The golden test holds the probabilities of format 1."""
    old = shutil.copytree(FIXTURES / "format-1", tmp_path / "old")
    edit(old, lambda record: record.update(parts=[]))
    assert catalog.load(old).cities.part(sample) is None
    shutil.copytree(old / "cities", Checkpoint.open(old).adapted_folder)
    [query] = some_queries(sample, 1)
    adapted, whole = (catalog.load(folder).rank(sample, query) for folder in (old, FIXTURES / "format-1"))
    assert adapted.probabilities == pytest.approx(whole.probabilities)


def test_format_1_keeps_its_statistics_and_its_assumption_outside_the_benchmark(sample):
    old, [query] = catalog.load(FIXTURES / "format-1"), some_queries(sample, 1)
    [benchmark] = old.rank_batch(sample, [query._replace(ends_trajectory=True)], benchmark=True)
    [served] = old.rank_batch(sample, [query])
    assert served.probabilities[query.pois] == pytest.approx(benchmark.probabilities[query.pois], rel=0.02)


def test_set_takes_the_names_of_format_1():
    flat = json.loads((FIXTURES / "format-1" / "checkpoint.json").read_text())["settings"]
    assert set(flat) <= set(NAMES)
    settings = Settings().changed(eras="3", asks="5", closing="0.5", gcim="False")
    assert (settings.training.folds, settings.training.num_targets) == (3, 5)
    assert (settings.inference.benchmark_ending, settings.architecture.gcim) == (0.5, False)


@pytest.mark.parametrize("pattern", ["checkpoint.json", "adapter.safetensors", "modules.safetensors", "cities/nyc*"])
def test_a_truncated_file_is_named(copy, pattern):
    [path] = copy.glob(pattern)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(GalmError, match=f"{path.name} is missing or damaged"):
        catalog.load(copy)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record: record.update(format=FORMAT + 1), "upgrade galm"),
        (
            lambda record: record["settings"]["architecture"].update(backbone="openai-community/gpt2"),
            "another backbone",
        ),
        (lambda record: record["settings"]["architecture"].update(depth=5), "do not fit its settings"),
        (lambda record: record["settings"]["architecture"].update(depth="six"), "depth cannot be"),
        (lambda record: record.update(parts=["../adapter.safetensors"]), "not a city part"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(copy, change, message):
    edit(copy, change)
    with pytest.raises(GalmError, match=message):
        catalog.load(copy)


def test_a_full_disk_leaves_the_earlier_file(tmp_path):
    path, limits = tmp_path / "weights.safetensors", resource.getrlimit(resource.RLIMIT_FSIZE)
    write_weights(path, {"w": torch.ones(3)})
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, limits[1]))
    try:
        with pytest.raises(GalmError, match="Cannot write"):
            write_weights(path, {"w": torch.zeros(10**7)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert read_weights(path)["w"].tolist() == [1, 1, 1]
    assert list(tmp_path.glob("*weights*")) == [path]


def test_without_a_network_only_the_first_start_fails_and_says_why(tmp_path):
    catalog.load("ga-llm")
    with socket.socket() as unheard:  # bound and not listening, so every connection is refused
        unheard.bind(("127.0.0.1", 0))
        offline = {"HF_ENDPOINT": f"http://127.0.0.1:{unheard.getsockname()[1]}"}
        arguments = ("evaluate", "--city", "sample", "--split", "val", "--limit", "5")
        first = galm(*arguments, HF_HOME=str(tmp_path), HF_HUB_CACHE=str(tmp_path), **offline)
        later = galm(*arguments, **offline)
    assert first.returncode == 1
    assert first.stderr.splitlines()[-1].startswith("galm: Cannot load the backbone")
    assert "Traceback" not in first.stderr
    assert (later.returncode, later.stderr.count("\n")) == (0, 1)  # the line that describes the split


def test_the_kept_nf4_weights_answer_the_same_and_a_damaged_copy_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr("galm.model.pretrained.HF_ASSETS_CACHE", tmp_path)

    def hidden_states():
        backbone = Backbone(PRESETS["ga-llm"].backbone, "dequantized", device=torch.device("cpu"))
        return backbone.run(backbone.body, backbone.embed([backbone.encode("<|endoftext|> Bar")])).last_hidden_state

    fresh = hidden_states()
    [weights] = tmp_path.rglob("*.safetensors")
    size = weights.stat().st_size
    assert torch.equal(hidden_states(), fresh)
    os.truncate(weights, size // 2)
    assert torch.equal(hidden_states(), fresh)
    assert weights.stat().st_size == size
