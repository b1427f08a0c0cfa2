"""Models by name."""

from galm.errors import GalmError
from galm.habit import Habit
from galm.predictor import Predictor

SHIPPED = ("ga-llm", "ga-llm-paper", "llm4poi", "habit")


def load(model: str = "ga-llm") -> Predictor:
    if model == Habit.name:
        return Habit()
    raise GalmError(f"There is no model {model!r}.")
