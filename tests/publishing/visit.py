"""The browser test that every way of installing must pass."""

from app.bench import driver
from app.bench.server import serving
from tests.page.steps import click, free_places, ranked


def click_and_see_it_change(command, cwd, **environment):
    with serving(environment, command, cwd) as server, driver.chromium() as browser:
        page = driver.visit(browser, server.url)
        before = [ranked(page, side) for side in (0, 1)]
        click(page, free_places(page, 1)[0])
        page.wait_for_function("paints.some((paint) => paint.kind === 'add')")
        for side in (0, 1):
            assert before[side] and ranked(page, side) not in ([], before[side])
