"""Retakes the README's picture, on the sample city: python -m app.bench.screenshot [EXAMPLE_ROW]"""

import sys
import tempfile

from app.bench import driver
from app.bench.server import serving
from galm import paths

FILE = paths.ASSETS / "screenshots" / "page.png"


def take(example: str = "") -> None:
    """An empty store, so that no real check-in can be in the picture."""
    with tempfile.TemporaryDirectory() as home, driver.chromium() as browser, serving({"GALM_HOME": home}) as server:
        url = f"{server.url}?city=sample&example={example}"
        for _ in range(2):  # a model's first prediction in a city is slower than all others
            page = driver.visit(browser, url, device_scale_factor=1.5)
            driver.settle(page)
        bottom = page.evaluate("document.querySelector('.predict').getBoundingClientRect().bottom") + 14
        page.screenshot(path=FILE, full_page=True, clip={"x": 0, "y": 0, "width": 1440, "height": bottom})


if __name__ == "__main__":
    take(*sys.argv[1:2])
