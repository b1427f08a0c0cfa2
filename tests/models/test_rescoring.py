"""The head that rescores a text model's beam."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from app.cli import main
from galm import catalog
from galm.checkpoint import TUNED_FILES, Checkpoint
from galm.data.query import Example, Question
from galm.model.pointer.histories import Histories
from galm.model.pointer.visit_features import Pairs
from galm.model.rescorer import Rescorer
from galm.predictors.habit import Habit
from galm.settings import PRESETS
from galm.store import Store
from tests.models.small import QUICK_TEXT, some_queries
from training.train import train


def habit_beams(city, queries):
    return np.stack([ranking.probabilities for ranking in Habit().rank_batch(city, queries)]).astype(np.float32)


@given(st.lists(st.tuples(st.integers(0, 40), st.floats(1e-30, 0.1)), max_size=10))
@settings(max_examples=15)
@torch.no_grad()
def test_a_beam_keeps_its_places_and_its_total(village, beam):
    paper, queries = catalog.load("ga-llm-paper"), some_queries(village, 2)
    beams = habit_beams(village, queries)
    beams[0] = 0
    for poi, probability in beam:
        beams[0, poi] = probability
    rescored = paper.model.rescorer.rescore(paper.cities.tensors(village), queries, beams)
    assert ((rescored > 0) == (beams > 0)).all()
    assert rescored.sum(1) == pytest.approx(beams.sum(1), rel=1e-4)
    assert rescored[1] != pytest.approx(beams[1], abs=0.01)


@torch.no_grad()
def test_the_weights_1_and_0_give_the_llms_own_beam(village):
    rescorer = Rescorer(PRESETS["ga-llm-paper"].changed(beam_weight=1, rescoring_weight=0))
    paper, queries = catalog.load("ga-llm-paper"), some_queries(village, 3)
    rescorer.to(paper.model.backbone.device).load_state_dict(paper.model.rescorer.state_dict())
    beams = habit_beams(village, queries)
    assert rescorer.rescore(paper.cities.tensors(village), queries, beams) == pytest.approx(beams, abs=1e-6)


def test_neither_a_filter_nor_a_wider_beam_changes_a_probability(village):
    paper, query = catalog.load("ga-llm-paper"), some_queries(village, 1)[0].latest(5)
    whole, wide = paper.rank(village, query), paper.rank(village, query, top=50)
    first, *others = whole.top(3)
    narrowed = paper.rank(village, query._replace(allowed=np.arange(len(village.places)) != first))
    assert narrowed.probabilities[first] == 0
    for ranking in (wide, narrowed):
        assert ranking.probabilities[others] == pytest.approx(whole.probabilities[others], rel=0.05)
    assert wide.probabilities.sum() <= 1.001


@pytest.mark.parametrize(("name", "reads_gps"), [("ga-llm-paper", True), ("llm4poi", False)])
@torch.no_grad()
def test_only_ga_llm_papers_head_favours_the_place_next_door(name, reads_gps, village):
    model, query = catalog.load(name), some_queries(village, 1)[0].latest(1)
    query, city = query._replace(at=int(query.times[-1]) + 1200), model.cities.tensors(village)
    km = np.linalg.norm(village.positions - village.positions[query.pois[-1]], axis=-1)
    near, far = km.argsort()[[1, -1]]
    beam, swapped = np.zeros((1, len(city)), np.float32), city.tiles.clone()
    beam[0, [near, far]], swapped[[near, far]] = 0.5, city.tiles[[far, near]]
    close, distant = (
        model.model.rescorer.rescore(tensors, [query], beam)[0, near]
        for tensors in (city, replace(city, tiles=swapped))
    )
    assert close > distant + 0.2 if reads_gps else close == distant


@torch.no_grad()
def test_a_question_does_not_see_the_later_check_ins_of_its_example(village):
    paper, query = catalog.load("ga-llm-paper"), village.query(np.flatnonzero(village.train)[-1]).latest(9)
    city = paper.cities.tensors(village)
    questions, pois = [Question(n, int(query.times[n])) for n in (1, 4, 8)], torch.arange(20, device=city.device)
    together = Pairs(Histories(city, [Example(query.pois, query.times, questions)]))
    for index, question in enumerate(questions):
        example = Example(query.pois[: question.length], query.times[: question.length], [question])
        alone = paper.model.rescorer(Pairs(Histories(city, [example])), 0 * pois, pois)
        assert torch.allclose(paper.model.rescorer(together, 0 * pois + index, pois), alone, atol=1e-3)


def test_a_tuned_model_gains_a_head_and_keeps_its_weights_and_adapted_parts(village, tmp_path, capsys):
    Store().add("village", village.checkins)
    tuned, out = tmp_path / "tuned", tmp_path / "out"
    train([village], PRESETS["ga-llm-as-written"].changed(**QUICK_TEXT | {"alignment_steps": 0}), tuned)
    command = ["rescore", "--model", str(tuned), "--out", str(out), "--city"]
    assert main([*command, "village", "--set", "rescoring_epochs=2", "beam_weight=0.5"]) == 0

    assert all((out / name).read_bytes() == (tuned / name).read_bytes() for name in TUNED_FILES)
    assert Checkpoint.open(out).adapted_folder == Checkpoint.open(tuned).adapted_folder
    assert json.loads((out / "checkpoint.json").read_text())["settings"]["inference"]["beam_weight"] == 0.5
    [query] = some_queries(village, 1)
    before, after = (catalog.load(folder).rank(village, query) for folder in (tuned, out))
    assert set(after.top(10)) == set(before.top(10))
    assert after.top(10).tolist() != before.top(10).tolist()
    assert catalog.load(out).cities.part(village).graph_vectors[1:].any()

    for arguments, message in [
        ([*command, "village"], "already holds a checkpoint"),
        ([*command, "sample"], "those of village"),
        ([*command, "village", "--set", "depth=2"], "depth cannot change"),
        ([*command, "village", "--model", "ga-llm"], "Only a text model"),
        ([*command, "village", "--model", "habit"], "no checkpoint"),
    ]:
        assert main(arguments) == 1
        assert message in capsys.readouterr().err
