import json

import pytest
from playwright.sync_api import expect

from app.bench import driver
from app.bench.client import Client
from galm.store import Store

from .steps import eventually, layer, names, scene, upload

NAMES = ["<img src=x onerror=window.ran=1>", "@@=1", "=SUM(A1)", "<POI>", "東京ラーメン", "${window.ran=1}{{x}}"]


def table(places, header="name,latitude,longitude,local_time", day="2024-05-03"):
    rows = [
        f"{name},{latitude},{longitude},{day} {8 + hour:02}:00"
        for hour, (name, latitude, longitude) in enumerate(places)
    ]
    return "\n".join([header, *rows])


def test_an_upload_is_private_keeps_names_as_text_and_goes_with_its_visitor(visit, client, folder):
    page = visit()
    places = [(name, 35.68 + 0.004 * number, 139.76 - 0.005 * number) for number, name in enumerate(NAMES)]
    upload(page, table([*places, places[0]]))
    expect(page.locator(".toast")).to_contain_text("kept 7")
    expect(page.get_by_text("Only you see this")).to_be_visible()
    page.locator("[name=step]").fill("6")
    assert names(page) == NAMES
    for row in layer(page, "guesses"):
        page.mouse.move(*driver.pixel(page, *row["at"]))
        expect(page.locator(".tip").first).to_have_text(row["tip"])
        assert any(name in row["tip"] for name in NAMES)
    page.get_by_label("Find a place or an address").fill("img")
    expect(page.locator(".matches span").first).to_have_text(NAMES[0])
    with page.expect_download() as download:
        page.get_by_role("button", name="GeoJSON").click()
    features = json.loads(download.value.path().read_text("utf-8"))["features"]
    assert [one["properties"]["name"] for one in features[:6]] == NAMES
    assert page.evaluate("window.ran") is None
    page.get_by_role("button", name="Copy link").click()
    expect(page.locator(".toast")).to_contain_text("private")

    assert "deleted" in client.call("turn", scene=scene(page))["error"]
    assert "deleted" in client.call("cloud", city=scene(page)["city"])["error"]
    assert {city.name for city in Store(folder / "home" / "store.sqlite").cities()} <= {"sample", "nyc"}
    assert not [path for path in folder.rglob("*") if path.is_file() and b"SUM(A1)" in path.read_bytes()]
    assert client.call("status")["uploads"] == 1
    page.close()
    eventually(lambda: client.call("status")["uploads"] == 0)


def test_the_dialog_settles_columns_date_order_and_region(visit, client):
    page = visit()
    places = [("Home", 52.5, 13.4), ("Work", 52.51, 13.41), ("Far", 10, 10), ("Home", 52.5, 13.4)]
    upload(page, table(places, "name,Hoch,Quer,local_time", "03/05/2024"))
    status = page.locator(".upload .status")
    expect(status).to_contain_text("latitude")
    page.get_by_label("Latitude").fill("Hoch")
    page.get_by_label("Longitude").fill("Quer")
    page.get_by_role("button", name="Read the file again").click()
    expect(status).to_contain_text("03/05/2024")
    page.locator("[name=date_order]").select_option("dmy")
    page.locator("[name=region]").fill("13, 52, 14, 53")
    page.get_by_role("button", name="Read the file again").click()
    expect(page.locator(".toast")).to_contain_text("kept 3")
    expect(page.locator("[name=retime]").first).to_have_value("2024-05-03T08:00")

    page.get_by_role("button", name="Add data").click()
    page.get_by_role("button", name="Delete my upload now").click()
    expect(page.locator("[name=city]")).not_to_contain_text("Your upload")
    assert client.call("status")["uploads"] == 0


@pytest.mark.parametrize(
    "places",
    [
        [("West", -16.8, 179.995), ("East", -16.8, -179.995), ("Far east", -16.81, -179.98)],
        [("Pole", 90, 0), ("Camp", 89.99, 0.01), ("Depot", 89.9, 0.03)],
    ],
    ids=["date line", "pole"],
)
def test_the_edges_of_the_map(visit, places):
    page = visit()
    upload(page, table(places * 2))
    expect(page.get_by_text("Only you see this")).to_be_visible()
    page.locator("[name=step]").fill("5")
    longitudes = [longitude for longitude, _ in layer(page, "path")[0]["path"]]
    assert max(longitudes) - min(longitudes) < 0.1
    assert page.evaluate("document.querySelector('.frame').map.getZoom()") > 10
    for count, marker in enumerate(layer(page, "guesses", 1)[-2:], 6):
        x, y = driver.pixel(page, *marker["at"], side=1)
        page.mouse.click(x, y + 2)
        expect(page.locator(".visits tr")).to_have_count(count)
        assert scene(page)["visits"][-1]["poi"] == marker["poi"]


def test_a_single_check_in_is_enough_to_draw_on(client):
    client.call("receive", {"one.csv": table([("Home", 52.5, 13.4)]).encode()})
    client.act("open", city="/upload")
    assert "Nobody here has two check-ins" in client.act("random")["message"]
    client.act("add", spot={"latitude": 52.5, "longitude": 13.4})
    client.settle()
    assert "Home" in client.parts["ranked0"][1]


def test_the_download_button_brings_a_real_city_that_the_page_then_opens_on(visit, server):
    page = visit("right=habit")
    assert scene(page)["city"] == "sample"
    page.get_by_role("button", name="Get real data").click()
    page.get_by_role("button", name="Download Tokyo").click()
    expect(page.locator(".download .status")).to_contain_text("404")
    page.get_by_role("button", name="Download New York").click()
    expect(page.locator("[name=city]")).to_have_value("nyc")
    expect(page.get_by_text("Simulated data").first).to_be_hidden()
    with Client(server.url) as newcomer:
        assert newcomer.act("open")["scene"]["city"] == "nyc"
