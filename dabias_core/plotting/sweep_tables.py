"""The tables, captions and chart of a sweep, which the Compare page and the exports share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import plotly.graph_objects as go
from markupsafe import Markup

from dabias_core.catalog.methods import METHODS
from dabias_core.catalog.request import Task, format_parameter_value
from dabias_core.catalog.sweeps import SEARCH_VALIDATION_FRACTION, SELECTION_RULE_LABELS
from dabias_core.catalog.tuning import describe_tuning
from dabias_core.evaluation.significance import SIGNIFICANCE_LEVEL, Verdict
from dabias_core.experiments.sweeps.results import AccuracyEstimate, SweepResults, SweepRow
from dabias_core.formatting import format_list, pluralize
from dabias_core.plotting import gallery, style
from dabias_core.plotting.verdicts import format_points

MISSING_CELL_TEXT = "-"
WELCH_CAPTION = (
    "Welch's t test of each method against its baseline, over seeds only, and not corrected for "
    "multiple comparisons."
)
VERDICT_CSS_CLASSES = {"win": "above", "loss": "below"}
ACCURACY_COLUMN, GAIN_COLUMN = 1, 3  # of the summary table

type CellPosition = tuple[int, int]  # row index, column index


@dataclass(frozen=True)
class TextTable:
    """A table of unescaped text, independent of the output format."""

    header: list[str]
    rows: list[list[str]]
    bold: frozenset[CellPosition] = frozenset()
    verdicts: Mapping[CellPosition, Verdict] = field(default_factory=dict)  # shaded in HTML


def format_task_name(results: SweepResults, task: Task) -> str:
    """Return "sources → target", where a leave-one-out task's sources are "others"."""
    is_leave_one_out = results.sweep.tasks == "leave-one-out" and len(task.sources) > 1
    return f"{'others' if is_leave_one_out else ' + '.join(task.sources)} → {task.target}"


def format_row_name(row: SweepRow) -> str:
    """Return the row's label, with its role if it is a source-only baseline."""
    if row.entry.role != "floor":
        return row.label
    # With `target_labels`, that baseline also trains on target samples.
    role = "reference" if row.entry.settings.get("target_labels") else "source-only"
    return f"{row.label} ({role})"


def format_accuracy_estimate(estimate: AccuracyEstimate) -> str:
    """Return "mean (low, high)" in percent."""
    if estimate.interval is None:
        return MISSING_CELL_TEXT
    mean, low, high = (100 * value for value in estimate.interval)
    return f"{mean:.1f} ({low:.1f}, {high:.1f})"


def _format_accuracy(accuracy: float | None) -> str:
    return MISSING_CELL_TEXT if accuracy is None else f"{100 * accuracy:.1f}"


def _format_p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def _describe_settings(results: SweepResults) -> str:
    overrides = dict.fromkeys(
        f"{name}={format_parameter_value(value)}"
        for row in results.rows
        if row.entry.role != "ceiling"
        for name, value in row.entry.settings.items()
    )
    return (
        f"defaults, except {format_list(overrides)} where a row says so"
        if overrides
        else "defaults"
    )


def describe_selection_rule(results: SweepResults) -> str:
    """Return a sentence on how hyperparameters were searched and selected."""
    sweep, settings = results.sweep, _describe_settings(results)
    if sweep.trials == 1:
        return f"Selection: none; every method runs with its {settings}."
    return (
        f"Selection: {SELECTION_RULE_LABELS[sweep.selection]}, on "
        f"{SEARCH_VALIDATION_FRACTION:.0%} of the source samples, among up to {sweep.trials} "
        f"random search trials per method, sampled around its {settings}."
    )


def _describe_tasks(results: SweepResults) -> str:
    tasks = results.plan.tasks
    domains = format_list(dict.fromkeys(domain for task in tasks for domain in task.domains))
    if results.sweep.tasks == "all-pairs":
        return f"the {len(tasks)} ordered pairs of {domains}"
    if results.sweep.tasks == "leave-one-out":
        return f"each of {format_list(task.target for task in tasks)} as the target of the others"
    return format_list(format_task_name(results, task) for task in tasks)


def _describe_partial_import(results: SweepResults) -> str:
    counts = next(filter(None, (run.result.partial_import for run in results.runs)), None)
    if counts is None:
        return ""
    return (
        f"The dataset was a random {counts.imported:,} of {counts.total:,} photos, because its "
        "import had not finished."
    )


def describe_scope(results: SweepResults) -> str:
    """Name the dataset and tasks, and state everything that limits the table's claim."""
    sweep = results.sweep
    sentences = [
        f"Target accuracy (%) on {sweep.dataset}, for {_describe_tasks(results)}, "
        f"over {pluralize(sweep.seeds, 'seed')}, at {sweep.effort} effort.",
        _describe_partial_import(results),
        describe_tuning([sweep.dataset]),
    ]
    missing_requests = [
        *results.pending_requests,
        *(request for row in results.rows for request, _ in row.failures),
    ]
    if missing_count := len({request.id for request in missing_requests}):
        run_count = pluralize(len(results.plan.requests), "run")
        sentences.append(f"The table lacks {missing_count:,} of its {run_count}.")
    return " ".join(filter(None, sentences))


def describe_intervals(results: SweepResults) -> str:
    """Return a sentence on what the confidence intervals cover."""
    if results.sweep.seeds == 1:
        return "Parentheses hold 95% intervals over test samples; one seed shows no seed variance."
    return "Parentheses hold 95% intervals over test samples and seeds."


def describe_columns(results: SweepResults) -> str:
    """Return the legend of the summary table."""
    if results.plan.dataset.has_held_out_test_set:
        upper_bound_data = "the target's labels"
    else:
        upper_bound_data = "half of the target, and tested on the other half"
    return (
        f"{describe_intervals(results)} A gain is in percentage points over the method's baseline, "
        "which is its ablation; it is a tie if its interval includes zero. Holm's p is corrected "
        "for all pairs of rows; bold marks the highest mean, and each row with "
        f"p ≥ {SIGNIFICANCE_LEVEL} against it. Oracle selection uses the target's labels, so it is "
        f"optimistic. A target-trained row is an upper bound, trained on {upper_bound_data}. "
        "Seconds are per task and seed, including the search."
    )


def describe_leaders(results: SweepResults) -> str:
    """Return a sentence that names the best methods, or "" while that is still unknown."""
    if len(results.leaders) > 1:
        best, *others = results.leaders
        sentence = (
            f"There is no single winner: after Holm's correction, the test does not separate "
            f"{best} from {format_list(others)}."
        )
        if results.sweep.seeds == 2:
            sentence += " With two seeds the test has low power; use more."
        return sentence
    if results.leaders:
        is_complete = all(row.seeds for row in results.rows if row.entry.role != "ceiling")
        qualifier = "" if is_complete else " with a result"
        return f"{results.leaders[0]} beats every other method{qualifier}."
    if results.pending_requests or len(results.compared_rows) < 2:
        return ""
    return "No winner is named: that needs two seeds, and the same test samples for every method."


def _format_gain(results: SweepResults, row: SweepRow) -> list[str]:
    """Return the cells for the baseline, the gain with its verdict, and Holm's p-value."""
    if (baseline := results.get_baseline(row)) is None:
        return ["", "", ""]
    name = METHODS[baseline.entry.method].short
    if (comparison := results.get_gain(row)) is None:
        return [name, MISSING_CELL_TEXT, MISSING_CELL_TEXT]
    value, low, high = (format_points(points, "+") for points in comparison.gain)
    p_value = results.adjusted_p_values[row.label, baseline.label]
    return [
        name,
        f"{value} ({low}, {high}) {comparison.method_verdict}",
        _format_p_value(p_value) if comparison.seed_count > 1 else MISSING_CELL_TEXT,
    ]


def _format_seconds(seconds: float | None) -> str:
    if seconds is None:
        return MISSING_CELL_TEXT
    return f"{seconds:.2f}" if seconds < 1 else f"{seconds:.1f}"


def build_summary_table(results: SweepResults, *, compact: bool = False) -> TextTable:
    """Build the table with one row per entry. `compact` omits the oracle and the failure counts."""
    rows, seeds = results.rows, range(results.sweep.seeds)
    baselines, gains, p_values = zip(*(_format_gain(results, row) for row in rows), strict=True)
    oracles = [
        "" if row.entry.role == "ceiling" else _format_accuracy(row.oracle.mean) for row in rows
    ]
    columns = {
        "Method": [format_row_name(row) for row in rows],
        "Accuracy": [format_accuracy_estimate(row.accuracy) for row in rows],
        "Baseline": baselines,
        "Gain": gains,
        "Holm's p": p_values,
        **({} if compact else {"Oracle selection": oracles}),
        "Each seed": [
            ", ".join(_format_accuracy(row.accuracy.by_seed.get(seed)) for seed in seeds)
            for row in rows
        ],
        "Seconds": [_format_seconds(row.seconds) for row in rows],
        **({} if compact else {"Failed": [str(len(row.failures)) for row in rows]}),
    }
    return TextTable(
        header=list(columns),
        rows=[list(cells) for cells in zip(*columns.values(), strict=True)],
        bold=frozenset(
            (index, ACCURACY_COLUMN)
            for index, row in enumerate(rows)
            if row.label in results.leaders
        ),
        verdicts={
            (index, GAIN_COLUMN): gain.verdict
            for index, gain in enumerate(map(results.get_gain, rows))
            if gain and gain.method_verdict != "undecided"
        },
    )


def build_task_table(results: SweepResults) -> TextTable:
    """Build the table of accuracies with one row per task and one column per entry."""
    rows = [
        [
            format_task_name(results, task),
            *(format_accuracy_estimate(row.get_task_accuracy(task)) for row in results.rows),
        ]
        for task in results.plan.tasks
    ]
    return TextTable(["Task", *map(format_row_name, results.rows)], rows)


def build_welch_table(results: SweepResults) -> TextTable:
    """Build the table of Welch's tests, with one row per method and task."""
    rows = []
    for row, task, test in results.run_welch_tests():
        if test:
            cells = [
                f"{test.t:.2f}",
                f"{test.degrees_of_freedom:.1f}",
                _format_p_value(test.p_value),
            ]
        else:
            cells = [MISSING_CELL_TEXT] * 3
        rows.append([row.label, format_task_name(results, task), *cells])
    return TextTable(["Method", "Task", "t", "d.f.", "p"], rows)


def describe_failures(results: SweepResults) -> Iterator[str]:
    """Yield one line per failed run, with its error message."""
    for row in results.rows:
        for request, error in row.failures:
            yield f"{request.label} failed on {request.task}: {error}"


def render_table_html(table: TextTable) -> Markup:
    """Render `table` as a gallery grid, with bold cells, wins and losses shaded."""

    def render_cell(text: str, position: CellPosition) -> str:
        if position in table.bold:
            css_class = "near"
        else:
            css_class = VERDICT_CSS_CLASSES.get(table.verdicts.get(position, "tie"), "")
        return Markup('<span class="{}">{}</span>').format(css_class, text) if css_class else text

    rows = [
        (name, [render_cell(text, (index, column)) for column, text in enumerate(cells, start=1)])
        for index, (name, *cells) in enumerate(table.rows)
    ]
    header = [gallery.build_annotated_label("", name) for name in table.header[1:]]
    return gallery.build_table(rows, header, size=130)


def plot_accuracy_against_time(results: SweepResults) -> go.Figure:
    """Plot each row's accuracy, with its 95% interval, against its fitting time on a log axis."""
    figure = style.create_subplots([""], 1, 340)
    for row in results.rows:
        if row.accuracy.interval is None:
            continue
        mean, low, high = (100 * value for value in row.accuracy.interval)
        method, is_reference = row.entry.method, row.entry.role != "method"
        name, symbol = format_row_name(row), "circle-open" if is_reference else "circle"
        figure.add_scatter(
            x=[max(row.seconds or 0, 1e-3)], y=[mean], mode="markers",
            name=style.escape_label(name), customdata=[[low, high]],
            meta=style.declare_columns(
                {"method": name}, x="seconds", y="accuracy", customdata=("low", "high")
            ),
            error_y={
                "array": [high - mean], "arrayminus": [mean - low],
                "color": style.NEUTRAL_COLOR, "width": 3,
            },
            marker={
                "size": 12, "color": style.get_method_color(method),
                "line_width": 2.5 if is_reference else 0,
                "symbol": "star-open" if row.entry.role == "ceiling" else symbol,
            },
            hovertemplate="%{y:.1f}% in %{x:.2g} s",
        )  # fmt: skip
    figure.update_xaxes(
        type="log",
        title_text="Seconds per task and seed",
        dtick="D2",
        minorloglabels="complete",
    )
    legend = {"orientation": "v", "x": 1.02, "y": 1, "yref": "paper", "yanchor": "top"}
    return figure.update_layout(yaxis_title="Target accuracy (%)", legend=legend, margin_t=16)
