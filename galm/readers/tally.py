"""What happened to the rows of an import, and how a fault in one is told."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from galm.errors import GalmError
from galm.readers.options import Options

RAW_TRACK = "this is a raw GPS track, which has no visits; export visits, check-ins or waypoints instead"


class NotCheckins(GalmError):
    """A file of another kind. Given by itself it is an error; in an archive it is passed over."""


@dataclass
class Tally:
    options: Options
    skipped: Counter[str] = field(default_factory=Counter)  # rows, by reason
    notes: dict[str, None] = field(default_factory=dict)  # what was assumed, in order
    passed_over: list[NotCheckins] = field(default_factory=list)
    spent: Counter[str] = field(default_factory=Counter)  # of each limit
    file: str = ""  # being read
    unit: str = "row"  # what its records are called

    def note(self, text: str) -> None:
        self.notes[text] = None

    def spend(self, limit: str, amount: int) -> None:
        self.spent[limit] += amount
        if self.spent[limit] > (most := getattr(self.options.limits, limit)):
            raise self.error(EXCESS[limit].format(count=most, size=f"{most / 1e6:,g} MB"))

    def error(self, cause: str, row: int | None = None) -> GalmError:
        where = self.file if row is None else f"{self.file}, {self.unit} {row}"
        return GalmError(f"{where}: {cause}.")

    def other_kind(self, cause: str) -> NotCheckins:
        return NotCheckins(f"{self.file}: {cause}.")

    def broken(self, row: int, cause: str, count: int = 1) -> None:
        if not self.options.skip_bad_rows:
            raise self.error(f"{cause}. Mend it, or pass --skip-bad-rows", row)
        if not self.skipped["broken"]:
            self.note(f"A broken row: {self.error(cause, row)}")
        self.skipped["broken"] += count

    def refuse(self, rows: pa.Table, bad: np.ndarray, column: str, cause: str) -> pa.Table:
        """The rows that are not `bad`. In `cause`, {} stands for the first bad row's cell in `column`."""
        if not bad.any():
            return rows
        first = int(bad.argmax())
        self.broken(rows["row"][first].as_py(), cause.format(quoted(rows[column][first].as_py())), int(bad.sum()))
        return rows.filter(~bad)

    def skip(self, rows: pa.Table, unwanted: np.ndarray, reason: str) -> pa.Table:
        if not unwanted.any():
            return rows
        self.skipped[reason] += int(unwanted.sum())
        return rows.filter(~unwanted)


EXCESS = {
    "file_bytes": "the input is over the limit of {size}",
    "unpacked_bytes": "the input is over the limit of {size} unpacked",
    "lines": "the input is over the limit of {count:,} lines",
    "checkins": "the input is over the limit of {count:,} check-ins; cut it with --region",
    "json_values": "the file is over the limit of {count:,} JSON values",
    "files": "the input is over the limit of {count:,} files",
}


def quoted(text: str, length: int = 50) -> str:
    """A user's text, safe to show on one line."""
    return repr(text if len(text) <= length else text[:length] + "…")
