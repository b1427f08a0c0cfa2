import json

import pytest
from geopy.distance import geodesic
from playwright.sync_api import expect

from app.bench import driver
from galm import catalog

from .steps import layer, names, ranked, scene


def test_it_opens_on_a_predicted_held_out_example_marked_as_simulated(visit, guide):
    page = visit("city=sample")
    row = scene(page)["example"]
    assert guide.city.checkins["split"][row] == "test"
    assert names(page) == [guide.label(visit["poi"]) for visit in scene(page)["visits"]] != []
    for side, model in enumerate(("ga-llm", "llm4poi")):
        predictor, panel = catalog.load(model), page.locator(f'[data-side="{side}"]')
        ranking = predictor.rank(guide.city, guide.city.query(row))
        best = ranking.top(1)[0]
        assert guide.label(best) in ranked(page, side)[0]
        assert layer(page, "guesses", side)[-1]["poi"] == best
        facts = predictor.facts
        for fact in (
            f"{ranking.tokens:,} prompt tokens",
            f"{facts.depth} of {facts.full_depth} layers",
            "NF4",
            "SmolLM2",
        ):
            expect(panel.locator(".facts")).to_contain_text(fact)
        km = geodesic(guide.city.point(best), guide.city.point(guide.city.pois[row])).km
        expect(panel.locator(".verdict")).to_contain_text(f"{km:.{2 if km < 10 else 1}f} km off" if km else "Hit")
        expect(panel.get_by_text("Simulated data")).to_be_visible()
        panel.get_by_text("Why this place?").click()
    assert page.locator('[data-side="0"] .prompt .soft').count() > 0
    assert page.locator('[data-side="0"] table.weighed tr').count() > 0 < len(layer(page, "reasons"))
    assert page.locator('[data-side="1"] .retrieved li').count() > 0 == page.locator('[data-side="1"] .soft').count()
    loaded = page.evaluate("performance.getEntriesByType('resource').map((entry) => new URL(entry.name).hostname)")
    assert set(loaded) == {"127.0.0.1"}


def test_ready_examples_are_what_they_say_and_are_scored(visit, guide):
    page = visit()
    for button in ("Hit", "Miss", "New place"):
        page.get_by_role("button", name=button, exact=True).click()
        row = scene(page)["example"]
        assert guide.city.checkins["split"][row] == "test"
        verdict, keys = page.locator(".verdict").first.inner_text(), page.locator(".keys").first.inner_text()
        assert ("new to them" in keys) == (button == "New place")
        if button != "New place":
            assert ("Hit" in verdict) == (button == "Hit")
    tried = page.evaluate("new Set(paints.map((paint) => paint.scene.example)).size")
    hits, total = page.locator(".score tbody td").nth(1).inner_text().split("/")
    assert 1 <= int(hits) < int(total) == tried


def test_user_search_the_step_slider_and_the_link(visit, guide):
    page = visit()
    user = guide.user(guide.examples[3])
    page.get_by_label("Search by user").fill(user)
    page.keyboard.press("Enter")
    expect(page.locator(".who strong")).to_have_text(f"User {user}")

    page = visit(f"city=sample&right=habit&example={guide.examples[3]}")
    page.locator("[name=step]").fill("1")
    assert scene(page)["example"] == guide.trajectory(guide.examples[3])[1]
    assert len(names(page)) == 1
    page.context.grant_permissions(["clipboard-write"])
    page.get_by_role("button", name="Copy link").click()
    again = visit(page.url.partition("?")[2])
    assert (scene(again), ranked(again, 1)) == (scene(page), ranked(page, 1))


def test_geography_layers_tooltips_linked_maps_and_export(visit):
    page = visit()
    page.locator("[name=level]").fill("3")
    [tile] = layer(page, "heat")
    assert tile["tip"] == "Tile 032\n100.0% of the probability"
    assert [row["text"] for row in layer(page, "keys")] == ["0", "03", "032"]
    page.uncheck("[name=heat]")
    assert layer(page, "heat") == []
    assert page.evaluate("paints.at(-1).parts") == ["map/0/heat", "map/1/heat"]
    page.check("[name=alike]")
    assert sum(row["tip"].startswith("GCIM") for row in layer(page, "reasons")) > 20
    expect(page.locator('[data-side="1"] .keys')).to_contain_text("Habit has no GCIM")

    best = layer(page, "guesses")[-1]
    page.mouse.move(*driver.pixel(page, *best["at"]))
    expect(page.locator(".tip").first).to_have_text(best["tip"])
    cameras = "[...document.querySelectorAll('.frame')].map(({ map }) => [map.getZoom(), map.getCenter().toArray()])"
    before = page.evaluate(cameras)
    page.get_by_label("Zoom in").last.click()
    page.wait_for_function("(zoom) => document.querySelector('.frame').map.getZoom() > zoom + 0.99", arg=before[0][0])
    left, right = page.evaluate(cameras)
    assert left == right

    with page.expect_download() as download:
        page.get_by_role("button", name="GeoJSON").click()
    features = json.loads(download.value.path().read_text())["features"]
    [first] = [
        one for one in features if (one["properties"].get("model"), one["properties"].get("rank")) == ("ga-llm", 1)
    ]
    assert first["geometry"]["coordinates"] == pytest.approx(best["at"])
    assert {one["properties"]["role"] for one in features} == {"check-in", "truth", "prediction"}
    assert all(one["properties"]["simulated"] for one in features)


def test_a_dark_phone_needs_no_sideways_scrolling_on_any_tab(visit):
    page = visit(viewport={"width": 390, "height": 844}, color_scheme="dark", is_mobile=True, has_touch=True)
    assert layer(page, "path")[0]["colour"][0] > 200  # light ink
    expect(page.locator(".predict")).to_have_attribute("data-basemap", "online")
    count = len(names(page))
    page.locator(".frame").first.scroll_into_view_if_needed()
    for tab, content in (("Results", ".article"), ("How it works", ".flow"), ("Predict", ".frame")):
        page.get_by_role("tab", name=tab).click()
        expect(page.locator(content).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.locator(".frame").first.scroll_into_view_if_needed()
    page.touchscreen.tap(*driver.pixel(page, *layer(page, "visits")[0]["at"]))
    expect(page.locator(".visits tr")).to_have_count(count + 1)
