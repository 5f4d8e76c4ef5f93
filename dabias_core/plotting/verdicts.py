"""Sentences that report the paired test of a method against its baseline."""

from dabias_core.evaluation.significance import Comparison, Verdict
from dabias_core.experiments.scores import RunScore

VERDICT_VERBS: dict[Verdict, str] = {"win": "beats", "tie": "ties with", "loss": "loses to"}


def format_points(difference: float, sign: str = "") -> str:
    """Format an accuracy difference in percentage points, with enough decimals not to read 0.0.

    `sign` is the sign option of a format specification, such as "+".
    """
    points = 100 * difference
    return f"{points:{sign}.1g}" if 1e-4 < abs(points) < 0.05 else f"{points:{sign}z.1f}"


def describe_baseline_comparison(score: RunScore) -> str:
    """Return a clause, without a period, that compares one run with its baseline run."""
    label = score.run.request.label
    if score.run.request.info.baseline is None:
        return f"{label} has no baseline"
    if not len(score.test_indices):
        return f"the gain of {label} is unknown, because the target has no labeled test samples"
    if score.baseline is None or (comparison := score.comparison) is None:
        return f"the baseline of {label} has not been trained yet"
    clause = f"{label} {VERDICT_VERBS[comparison.verdict]} {score.baseline.run.request.label}"
    if comparison.verdict == "tie":
        return clause
    return f"{clause} by {format_points(abs(comparison.difference))} points"


def describe_method_comparison(method: str, baseline: str, comparison: Comparison) -> str:
    """Return a clause with the verdict over seeds, the gain and its 95% interval."""
    verdict = comparison.method_verdict
    value, low, high = (format_points(points, "+") for points in comparison.gain)
    if verdict == "undecided":
        opening = f"{method} against {baseline} is undecided until both have a second seed"
    else:
        opening = f"{method} {VERDICT_VERBS[verdict]} {baseline}"
    return f"{opening}: {value} points (95% interval {low} to {high})"
