"""Export a sweep's results as JSON, CSV, Markdown, LaTeX and BibTeX.

The Markdown and the LaTeX include the sweep's TOML, so that they can be reproduced.
"""

from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import Any

from dabias_core.catalog.methods import METHODS
from dabias_core.experiments.sweeps.results import AccuracyEstimate, SweepResults, SweepRow
from dabias_core.plotting import markdown, sweep_tables
from dabias_core.plotting.markdown import escape_inline_syntax
from dabias_core.plotting.sweep_tables import TextTable

SWEEP_COMMAND = "dabias sweep sweep.toml"
LATEX_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}",
    "±": r"$\pm$", "→": r"$\to$", "≥": r"$\geq$", "\n": " ",
}  # fmt: skip


def _build_run_records(results: SweepResults) -> list[dict[str, Any]]:
    """Return one record per entry, task and seed: the selected trial, or a failure's error."""
    sweep, records = results.sweep, []
    for row in results.rows:
        errors = {(request.task, request.seed): error for request, error in row.failures}
        for task, searches in row.search_results.items():
            for seed in range(sweep.seeds):
                search = searches.get(seed)
                records.append(
                    {
                        "dataset": sweep.dataset,
                        "sources": ",".join(task.sources),
                        "target": task.target,
                        "method": row.entry.method,
                        "label": row.label,
                        "role": row.entry.role,
                        "effort": sweep.effort,
                        "seed": seed,
                        "trials": len(results.plan.trials[row.label, task][seed]),
                        "selection": sweep.selection if sweep.trials > 1 else "none",
                        "target_accuracy": search and search.accuracy,
                        "oracle_accuracy": search and search.oracle,
                        "seconds": search and search.seconds,
                        "run_id": search and search.run.id,
                        "error": errors.get((task, seed)),
                        "caveat": search and search.run.result.partial_import_warning,
                    }
                )
    return records


def _serialize_estimate(estimate: AccuracyEstimate) -> dict[str, Any]:
    _, low, high = estimate.interval or (None, None, None)
    return {
        "mean": estimate.mean,
        "margin": estimate.margin,
        "low": low,
        "high": high,
        "seeds": estimate.by_seed,
    }


def _serialize_row(results: SweepResults, row: SweepRow) -> dict[str, Any]:
    source_only, baseline = row.entry.source_only_reference, results.get_baseline(row)
    return {
        "method": row.entry.method,
        "label": row.label,
        "role": row.entry.role,
        "floor": source_only and source_only.label,
        "failed": len(row.failures),
        "accuracy": _serialize_estimate(row.accuracy),
        "oracle": _serialize_estimate(row.oracle),
        "baseline": baseline and baseline.label,
        "seconds": row.seconds,
    }


def build_sweep_document(results: SweepResults) -> dict[str, Any]:
    """Build the document that `dabias sweep --json` prints."""
    comparisons = [
        {
            "label": label,
            "against": other_label,
            "difference": comparison.difference,
            "low": comparison.gain.low,
            "high": comparison.gain.high,
            "verdict": comparison.method_verdict,
            "p_value": results.adjusted_p_values[label, other_label],
            "unadjusted_p_value": comparison.p_value,
        }
        for (label, other_label), comparison in results.comparisons.items()
    ]
    welch_tests = [
        {"label": row.label, "sources": task.sources, "target": task.target}
        | {"t": test.t, "df": test.degrees_of_freedom, "p_value": test.p_value}
        for row, task, test in results.run_welch_tests()
        if test
    ]
    return {
        "sweep": results.sweep.model_dump(mode="json"),
        "selection": sweep_tables.describe_selection_rule(results),
        "scope": sweep_tables.describe_scope(results),
        "rows": [_serialize_row(results, row) for row in results.rows],
        "leaders": results.leaders,
        "comparisons": comparisons,
        "welch": welch_tests,
        "runs": _build_run_records(results),
    }


def render_sweep_csv(results: SweepResults) -> str:
    """Render a CSV file with one row per entry, task and seed."""
    import pandas as pd  # slow to import

    from dabias_core.plotting import tables

    return tables.format_csv(pd.DataFrame(_build_run_records(results)))


def _format_cells(
    table: TextTable, escape: Callable[[str], str], bold_template: str
) -> list[list[str]]:
    """Return the header and the rows, escaped, with the bold cells in `bold_template`."""
    rows = [[escape(text) for text in row] for row in table.rows]
    for row_index, column_index in table.bold:
        rows[row_index][column_index] = bold_template.format(rows[row_index][column_index])
    return [[escape(text) for text in table.header], *rows]


def _describe_protocol(results: SweepResults) -> str:
    return f"{sweep_tables.describe_selection_rule(results)} {sweep_tables.describe_scope(results)}"


def render_table_markdown(table: TextTable) -> str:
    """Render `table` as an escaped Markdown table."""
    return markdown.format_table(*_format_cells(table, escape_inline_syntax, "**{}**"))


def render_sweep_markdown(results: SweepResults) -> str:
    """Render the protocol, all tables, the failures and the sweep's TOML as Markdown."""
    failures = sweep_tables.describe_failures(results)
    paragraphs = [
        escape_inline_syntax(_describe_protocol(results)),
        render_table_markdown(sweep_tables.build_summary_table(results)),
        escape_inline_syntax(sweep_tables.describe_leaders(results)),
        sweep_tables.describe_columns(results),
        "\n".join(f"- {escape_inline_syntax(line)}" for line in failures),
    ]
    if len(results.plan.tasks) > 1:
        paragraphs.append(render_table_markdown(sweep_tables.build_task_table(results)))
    if any(test for *_, test in results.run_welch_tests()):
        welch_table = render_table_markdown(sweep_tables.build_welch_table(results))
        paragraphs += [sweep_tables.WELCH_CAPTION, welch_table]
    toml = "\n".join(f"    {line}" for line in results.sweep.to_toml().splitlines())
    paragraphs += [f"`{SWEEP_COMMAND}` reproduces this from:", toml]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _parse_citation_key(bibtex_entry: str) -> str:
    return bibtex_entry.partition("{")[2].partition(",")[0].strip()


def _load_references(results: SweepResults) -> dict[str, str]:
    """Return the BibTeX entry of each method that has one, by the method's name.

    `MethodInfo.cite` is a key of references.bib or, in a plug-in, a whole entry.
    """
    text = files("dabias_core.catalog").joinpath("references.bib").read_text(encoding="utf-8")
    entries = {_parse_citation_key(entry): entry for entry in text.strip().split("\n\n")}
    citations = {row.entry.method: METHODS[row.entry.method].cite for row in results.rows}
    return {name: entries.get(cite, cite.strip()) for name, cite in citations.items() if cite}


def render_sweep_bibtex(results: SweepResults) -> str:
    """Render the BibTeX entries of the sweep's methods."""
    return "\n\n".join(dict.fromkeys(_load_references(results).values())) + "\n"


def _escape_latex(text: str) -> str:
    return "".join(LATEX_ESCAPES.get(character, character) for character in text)


def _render_table_latex(
    table: TextTable, caption: str, citation_keys: Sequence[str] = ()
) -> list[str]:
    """Return the lines of a booktabs table. `citation_keys` has one key, or "", per row."""
    rows = _format_cells(table, _escape_latex, r"\textbf{{{}}}")
    for row, key in zip(rows[1:], citation_keys, strict=False):
        if key:
            row[0] += rf"~\cite{{{key}}}"
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    return [
        r"\begin{table}",
        r"\centering\footnotesize",
        rf"\caption{{{_escape_latex(caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        r"\toprule",
        header,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]


def render_sweep_latex(results: SweepResults) -> str:
    """Render the summary and the per-task table as LaTeX, with the sweep's TOML in a comment."""
    references, protocol = _load_references(results), _describe_protocol(results)
    keys = [_parse_citation_key(references.get(row.entry.method, "")) for row in results.rows]
    caption = f"{protocol} {sweep_tables.describe_columns(results)}"
    lines = [
        f"% Needs booktabs, graphicx and references.bib. `{SWEEP_COMMAND}` reproduces this from:",
        *(f"%   {line}" for line in results.sweep.to_toml().splitlines()),
        *_render_table_latex(sweep_tables.build_summary_table(results), caption, keys),
    ]
    if len(results.plan.tasks) > 1:
        caption = f"{protocol} {sweep_tables.describe_intervals(results)}"
        lines += _render_table_latex(sweep_tables.build_task_table(results), caption)
    return "\n".join(lines) + "\n"


SWEEP_EXPORTERS: dict[str, Callable[[SweepResults], str]] = {  # by file name
    "table.csv": render_sweep_csv,
    "table.md": render_sweep_markdown,
    "table.tex": render_sweep_latex,
    "references.bib": render_sweep_bibtex,
    "sweep.toml": lambda results: results.sweep.to_toml(),
}
