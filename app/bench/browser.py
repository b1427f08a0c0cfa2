"""How the page feels in a browser: the wait at start-up, and from a click on the map to the painted prediction."""

import random
import time
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import numpy as np

from app.bench import driver
from app.bench.server import serving

if TYPE_CHECKING:
    from playwright.sync_api import Page

BUSY_SECONDS = 0.15  # the slow model's head start on the previous click
ANSWERED = """() => {
  const click = paints.findIndex((paint) => paint.kind === "add");
  return click >= 0 && paints.slice(click).find((paint) => !paint.pending[0]);
}"""


def run(city: str, clicks: int = 15) -> dict[str, Any]:
    """A click is timed in the page: from its event to the frame after both maps have drawn GA-LLM's answer."""
    with driver.chromium() as browser, serving() as server:
        page = driver.visit(browser, f"{server.url}?{urlencode({'city': city})}")
        usable = time.perf_counter() - server.started
        driver.settle(page)
        both = time.perf_counter() - server.started
        places = random.Random(0).choices(sorted(driver.places_in_view(page)), k=2 * clicks + 2)
        idle, busy = [], []
        _click(page, places.pop())
        for _ in range(clicks):
            driver.settle(page)
            idle.append(_click(page, places.pop()))
        while places[1:]:
            page.wait_for_timeout(1000 * BUSY_SECONDS)
            working = page.locator('[data-side="1"] .busy').count()
            milliseconds = _click(page, places.pop())
            if working:
                busy.append(milliseconds)
        return {
            "city": city,
            "server_answers_s": round(server.startup_seconds, 1),
            "usable_s": round(usable, 1),
            "both_models_s": round(both, 1),
            "click_to_paint_ms": _spread(idle),
            "click_to_paint_while_llm4poi_works_ms": _spread(busy),
        }


def _click(page: "Page", place: list[float]) -> float:
    page.evaluate("paints.length = 0")
    page.mouse.click(*driver.pixel(page, place[0], place[1]))
    return page.wait_for_function(ANSWERED, polling=20).json_value()["ms"]


def _spread(milliseconds: list[float]) -> dict[str, float | None]:
    p50, p95 = np.percentile(milliseconds, [50, 95]).round().tolist() if milliseconds else (None, None)
    return {"clicks": len(milliseconds), "p50": p50, "p95": p95}
