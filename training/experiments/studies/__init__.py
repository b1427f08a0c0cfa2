"""Every study by name. Its place here is the number of its result file."""

from training.experiments.studies import ablations, alignment, benchmark, breakdowns, questions, tokens

STUDIES = {
    "main": benchmark.MAIN,
    "pairs": benchmark.PAIRS,
    "ablations": ablations.POINTER,
    "text-ablations": ablations.TEXT,
    "distance": breakdowns.DISTANCE,
    "new-places": breakdowns.NEW_PLACES,
    "activity": breakdowns.ACTIVITY,
    "cities": benchmark.CROSS_CITY,
    "efficiency": benchmark.EFFICIENCY,
    "live": questions.LIVE,
    "time-unknown": questions.TIME_UNKNOWN,
    "ahead": questions.AHEAD,
    "office": questions.OFFICE,
    "newcomers": questions.NEWCOMERS,
    "gps-neighbours": tokens.NEIGHBOURS,
    "shuffled-tokens": tokens.SHUFFLING,
    "tokens": tokens.TOKENS,
    "text-validation": benchmark.TEXT_VALIDATION,
    "alignment": alignment.ALIGNMENT,
}
