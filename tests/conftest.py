import pytest
from hypothesis import settings

import galm  # noqa: F401  (before torch, for its thread setting)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def galm_home(tmp_path, monkeypatch):
    """No test touches the user's own store."""
    monkeypatch.setenv("GALM_HOME", str(tmp_path / "home"))
    return tmp_path / "home"
