"""Days off: a regular place is unlikely on a weekday on which the person has never been there.

Visits vote, and absences cannot, so the pointer learns too little of this. The rule was chosen on validation.
"""

from torch import Tensor, stack

from galm.data.clock import day_number
from galm.model.pointer.ragged import pick, total
from galm.model.pointer.visit_features import Pairs

REGULAR_DAYS = 25  # with a visit; up to here the pointer is calibrated
MISS = 6 / 7  # the chance that one more day with a visit is another weekday


def days_off_factors(pairs: Pairs, floor: float) -> Tensor:
    """[visited] from `floor` to 1. A question with an open time has no weekday."""
    histories = pairs.histories
    first_of_day = pairs.of_visit(day_number(histories.times) != day_number(histories.times - histories.interval))
    kinds = stack([first_of_day, pairs.same_weekday], 1).float()
    days, on_weekday = total(kinds, pairs.visited, len(pairs.visited_poi)).T
    never = (on_weekday == 0) & ~pick(histories.open_time, pairs.visited_question)
    return (MISS ** (days * never - REGULAR_DAYS)).clamp(floor, 1)
