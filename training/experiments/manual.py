"""The result files as a page of the manual."""

import json
from pathlib import Path

HEAD = """\
# Results

`galm experiments` writes this page from the files in `assets/results`, which the page's Results tab also shows, with
plots. [training.md](training.md#studies) gives the method, and [findings.md](findings.md) what the figures mean.
"""


def as_markdown(folder: Path) -> str:
    sections = [HEAD]
    for path in sorted(folder.glob("*.json")):
        table = json.loads(path.read_text("utf-8"))
        lines = [table["columns"], ["---"] * len(table["columns"]), *table["rows"]]
        grid = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        sections.append(f"## {table['title']}\n\n{table['note']}\n\n{grid}")
    return "\n".join(sections)
