"""Starts the server, on this machine or on a Hugging Face Space."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import gradio as gr
import pydeck
from starlette.middleware import Middleware
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from app.page import blocks, examples, jobs, panels, upload
from app.page.desk import Desk
from app.page.guard import Guard
from app.page.lanes import Lanes
from app.page.library import Library
from app.page.visitors import MAX_VISITORS
from galm import catalog, paths
from galm.errors import GalmError
from galm.predictor import Predictor
from galm.store import Store

FOLDERS = {  # all that the server gives out, besides Gradio's own script and style
    "/galm/page": panels.FOLDER,
    "/galm/backdrops": paths.ASSETS / "backdrops",
    "/galm/deck": Path(pydeck.__file__).parent / "nbextension" / "static",
}
THEME = gr.themes.Default(
    primary_hue="sky",
    neutral_hue="slate",
    font=[gr.themes.LocalFont("IBM Plex Sans"), "system-ui", "sans-serif"],
    font_mono=[gr.themes.LocalFont("IBM Plex Mono", weights=[400]), "ui-monospace", "monospace"],
)
HEAD = '<link rel="preload" as="script" href="galm/deck/index.js">'


def serve(host: str | None = None, port: int | None = None, open_browser: bool = False) -> None:
    """Serve until interrupted. It listens on loopback unless told otherwise, or on a Space."""
    on_space = bool(os.environ.get("SPACE_ID"))
    library, lanes = Library(Store()), Lanes(_loader())
    lanes.model(jobs.DEFAULTS[0])
    if on_space:
        library.fetch("nyc")
        if error := library.download["error"]:
            print(f"Opening on the simulated sample, since New York could not be fetched: {error}", file=sys.stderr)
    desk = Desk(library, lanes)
    page = blocks.build(desk)
    try:
        _, url, _ = page.launch(
            server_name=host or ("0.0.0.0" if on_space else "127.0.0.1"),
            server_port=port,
            inbrowser=open_browser,
            prevent_thread_lock=True,
            quiet=True,
            share=False,
            ssr_mode=False,
            run_history=False,
            enable_monitoring=False,
            footer_links=["api", "gradio"],
            theme=THEME,
            css_paths=sorted(panels.FOLDER.glob("*.css")),
            head=HEAD,
            favicon_path=panels.FOLDER / "logo.svg",
            max_file_size=upload.MAX_BYTES,
            state_session_capacity=MAX_VISITORS,
            app_kwargs={
                "routes": [Mount(route, StaticFiles(directory=folder)) for route, folder in FOLDERS.items()],
                "middleware": [Middleware(Guard)],
            },
        )
    except OSError:
        raise GalmError(f"Cannot listen on {host or 'loopback'}, port {port or 7860}. Try another --port.") from None
    print(f"GA-LLM is at {url} (Ctrl+C stops it)", flush=True)
    try:
        _warm_up(library, lanes)
        while True:
            time.sleep(60)
            desk.visitors.forget_idle()
    finally:
        lanes.close()
        page.close(verbose=False)


def _loader() -> Callable[[str], Predictor]:
    if os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true"):
        from app.page import zerogpu

        return zerogpu.loader()
    return catalog.load


def _warm_up(library: Library, lanes: Lanes) -> None:
    """A model's first prediction in a city is slow, so it is made before anybody asks."""
    guide = library.guide(library.default)
    query = examples.opening(guide).query(guide)
    for model in jobs.DEFAULTS:
        if error := lanes.start(jobs.ranking(model, guide.city, query)).exception():
            print(f"{jobs.TITLES[model]} cannot predict: {error}", file=sys.stderr)
