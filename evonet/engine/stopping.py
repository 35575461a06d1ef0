"""When a study stops."""

from evonet.search.study import Study

_MAX_TRIALS_WITHOUT_RESULT = 60  # after this many trials with no eligible network, none is expected
# The minimum work of a search that stops early for lack of progress.
_MIN_TRIALS = 150
_MIN_TOTAL_COST = 6.0


def should_stop(study: Study, is_past_deadline: bool, has_explicit_budget: bool) -> bool:
    """Return whether to stop asking for trials. Only a default budget is cut short for lack of progress."""
    trial_count = len(study.results)
    if study.best is None:  # however short the time limit, one eligible network is needed
        has_only_failures = all(result.error for result in study.results)
        return trial_count >= _MAX_TRIALS_WITHOUT_RESULT and (is_past_deadline or has_only_failures)
    if is_past_deadline or has_explicit_budget:
        return is_past_deadline
    min_trials = max(_MIN_TRIALS, 2 * study.trials_at_last_improvement)
    return trial_count >= min_trials and study.total_cost >= _MIN_TOTAL_COST
