"""Measure today's methods on the real benchmarks, and rewrite those sections of docs/today.md.

Usage: python -m benchmarks.modern [SECTION ...] [--device DEVICE]
It trains the runs that the store lacks, which for all sections takes hours on one core.
"""

from collections.abc import Iterator, Sequence
from statistics import fmean

from benchmarks.sections import DOCS_DIRECTORY, create_parser, describe_environments, write_sections
from dabias_core import api
from dabias_core.catalog.imports import PHOTO_BENCHMARK
from dabias_core.catalog.methods import METHODS
from dabias_core.experiments.sweeps.results import SweepResults
from dabias_core.plotting import markdown, sweep_tables
from dabias_core.plotting.sweep_exports import render_table_markdown

ENCODED_DATASET, SEED_COUNT = "office-dinov2", 3
NETWORKS = "networks"
NETWORK_METHODS = ("convnet-bn", "fixmatch", "auto")
NETWORK_ROWS = [  # dataset, targets (each with all other domains as sources), methods, published
    ("mnist-usps", ["usps"], NETWORK_METHODS, "DRCN 91.8; SHOT 97.9"),
    ("mnist-usps", ["mnist"], NETWORK_METHODS, "DRCN 73.7; SHOT 98.0"),
    ("mnist-usps-16", ["usps"], NETWORK_METHODS[:2], "SCA 65.1; MEDA 89.5"),
    ("mnist-usps-16", ["mnist"], NETWORK_METHODS[:2], "SCA 48.0; MEDA 72.1"),
    (
        "mnist-r",
        ["0", "15", "30", "45", "60", "75"],
        NETWORK_METHODS[:1],
        "D-MTAE 87.6; MatchDG 97.4",
    ),
]
SWEEPS = {  # methods, effort, and published results; the tasks are all pairs of domains
    "mnist-usps": (["fixmatch"], "quick", ""),
    "mnist-usps-16": (["fixmatch"], "quick", ""),
    "office-caltech-surf": (["meda", "auto"], "standard", "SCA 44.3; MEDA 52.7"),
    ENCODED_DATASET: (["meda", "auto"], "standard", ""),
}
HEADINGS = {NETWORKS: "Networks at standard effort"} | {name: f"`{name}`" for name in SWEEPS}
INTRODUCTION = (
    "# Today's methods, measured\n\n`python -m benchmarks.modern [SECTION ...]` writes these "
    f"sections: `{NETWORKS}`, or a dataset's name. Target accuracy in percent, over {SEED_COUNT} "
    "seeds, with default settings. Parentheses hold 95% intervals over test samples and seeds. "
    "Seconds are rough, since other work shared the machine. [Fair comparison](sweeps.md) defines "
    "the columns. **These benchmarks' target accuracies [guided the defaults](modern-methods.md#"
    f"how-the-defaults-were-chosen)**, so they are optimistic. `{ENCODED_DATASET}` is "
    "Office-Caltech's photos through DINOv2, scored on a held-out quarter of each domain."
)


def run_sweep(dataset: str, device: str) -> SweepResults:
    """Run the sweep that `SWEEPS` defines for `dataset`."""
    if dataset == ENCODED_DATASET and dataset not in {info.name for info in api.datasets()}:
        api.add(ENCODED_DATASET, PHOTO_BENCHMARK)
    methods, effort, _ = SWEEPS[dataset]
    spec = {"dataset": dataset, "tasks": "all-pairs", "methods": methods, "effort": effort}
    return api.sweep(spec | {"seeds": SEED_COUNT}, device=device)


def measure_networks(device: str) -> str:
    """Return the section of mean accuracies at standard effort, beside the published ones."""
    rows, all_runs = [], []
    for dataset, targets, methods, published in NETWORK_ROWS:
        domains, means = api.load(dataset).domain_names, dict.fromkeys(NETWORK_METHODS, "")
        for method in methods:
            runs = [
                api.run(
                    dataset, [domain for domain in domains if domain != target], target, method,
                    effort="standard", seed=seed, device=device,
                )
                for target in targets
                for seed in range(SEED_COUNT)
            ]  # fmt: skip
            means[method] = f"{100 * fmean(run.result.target_accuracy or 0 for run in runs):.1f}"
            all_runs += runs
        target_name = targets[0] if len(targets) == 1 else "each in turn"
        rows.append([f"`{dataset}`", target_name, *means.values(), published])
    header = ["Dataset", "Target", *(METHODS[name].short for name in NETWORK_METHODS), "Published"]
    note = f"Means only; the other domains are the sources. {describe_environments(all_runs)}"
    return "\n\n".join([f"## {HEADINGS[NETWORKS]}", note, markdown.format_table(header, *rows)])


def describe_minimum_gain(results: SweepResults) -> Iterator[str]:
    """Yield a sentence on the worst case of `auto` against its baseline, if the sweep has it."""
    for row in results.rows:
        if row.entry.method == "auto" and (baseline := results.get_baseline(row)):
            gain = min(
                search.accuracy - baseline.search_results[task][seed].accuracy
                for task, by_seed in row.search_results.items()
                for seed, search in by_seed.items()
            )
            yield f"Auto's minimum gain on any task and seed is {100 * gain:+z.1f} points."


def measure_sweep(dataset: str, device: str) -> str:
    """Run the sweep of `dataset`, and return its section."""
    results, (_, effort, published) = run_sweep(dataset, device), SWEEPS[dataset]
    notes = [
        f"At {effort} effort.",
        describe_environments(results.runs),
        f"Published: {published}." if published else "",
        *sweep_tables.describe_failures(results),
        *describe_minimum_gain(results),
    ]
    tables = [
        sweep_tables.build_summary_table(results, compact=True),
        sweep_tables.build_task_table(results),
    ]
    paragraph = " ".join(filter(None, notes))
    return "\n\n".join([f"## {HEADINGS[dataset]}", paragraph, *map(render_table_markdown, tables)])


def main(argv: Sequence[str] | None = None) -> None:
    arguments = create_parser(__doc__, list(HEADINGS), DOCS_DIRECTORY / "today.md").parse_args(argv)
    device = arguments.device
    for name in arguments.names or HEADINGS:  # each is written at once, in case of an interruption
        section = measure_networks(device) if name == NETWORKS else measure_sweep(name, device)
        write_sections(arguments.page, INTRODUCTION, HEADINGS.values(), {HEADINGS[name]: section})


if __name__ == "__main__":
    main()
