"""The Python API. It shares its store with the dashboard and the command line.

An invalid argument or a failed job raises `dabias_core.errors.DabiasError`, and so does a store
that cannot be read or written. An `on_progress` callback receives an object with `stage` (a
description), `fraction` (from 0 to 1) and `seconds_left` (an estimate, or None).

>>> from dabias_core import api
>>> run = api.run("digits", ["mnist"], "optdigits", "sca")
>>> run.result.target_accuracy
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dabias_core.audit.document import Audit
from dabias_core.catalog.dataset_info import DatasetInfo
from dabias_core.catalog.imports import (
    SUGGESTED_ENCODERS,
    ColumnConfig,
    ImportRequest,
    resolve_existing_path,
)
from dabias_core.catalog.layouts import parse_layout
from dabias_core.catalog.method_info import MethodInfo
from dabias_core.catalog.methods import METHODS
from dabias_core.catalog.request import Request
from dabias_core.catalog.sweeps import MAX_SEEDS, Sweep, read_toml
from dabias_core.catalog.thesis_tables import get_thesis_table
from dabias_core.datasets.dataset import Dataset
from dabias_core.datasets.scaling import UnscaledTable
from dabias_core.datasets.storage import (
    get_dataset_info,
    is_dataset_available,
    list_dataset_infos,
    load_dataset,
    load_task_dataset,
)
from dabias_core.errors import DabiasError, check_known_name
from dabias_core.experiments.reproduction import TableCell, load_table_cells
from dabias_core.experiments.requests import make_request, validate_settings
from dabias_core.experiments.sweeps.plan import make_sweep_plan
from dabias_core.inspection.registry import PROJECTIONS, SNAPSHOT_SAMPLE_COUNT, EmbeddingConfig
from dabias_core.jobs import class_mode, cleanup, foreground, lifecycle, queue
from dabias_core.jobs.batch_training import train_requests
from dabias_core.jobs.client import ResultClient
from dabias_core.jobs.locks import list_active_jobs
from dabias_core.jobs.scheduler_address import normalize_scheduler_address
from dabias_core.store.home import Store
from dabias_core.store.import_manifest import ImportManifest, SkippedItem
from dabias_core.store.job_database import Job, JobState
from dabias_core.store.outputs import check_directory_empty, stage_output_directory, write_output
from dabias_core.store.progress import ProgressListener, report_without_job
from dabias_core.store.records import RunResult
from dabias_core.store.runs import Run

if TYPE_CHECKING:
    import pandas as pd

    from dabias_core.experiments.sweeps.results import SweepResults
    from dabias_core.methods.pipeline import Pipeline

LISTED_TASK_FIELDS = ("dataset", "sources", "target")
LISTED_REQUEST_FIELDS = ("method", "effort", "seed", "parameters")


@dataclass(frozen=True)
class EmbeddingTable:
    """The result of `embed`, which documents its attributes."""

    points: "pd.DataFrame"
    trustworthiness: float
    seconds: float


def datasets() -> list[DatasetInfo]:
    """List the imported and the built-in datasets.

    Returns
    -------
    list of DatasetInfo
        Each has `name`, `summary`, `domains` (a mapping with the domain names as keys), `credits`
        (authors and terms of use) and `files` (what `download` fetches).
    """
    return list(list_dataset_infos(Store()).values())


def methods() -> list[MethodInfo]:
    """List the built-in methods and those of installed plug-ins.

    Returns
    -------
    list of MethodInfo
        Each has `name`, `title`, `summary`, `needs` (the training data that it requires),
        `baseline` (a method's name, or None) and `parameters` (the pydantic model of its
        hyperparameters).
    """
    return list(METHODS.values())


def load(dataset: str) -> Dataset:
    """Load a dataset as arrays with one row per sample, over all its domains.

    A built-in dataset is built on first use. Nothing is downloaded.

    Parameters
    ----------
    dataset : str
        A name from `datasets()`.

    Returns
    -------
    Dataset
        - `images`: uint8, (n_samples, channels, height, width).
        - `labels`: int, (n_samples,). Indices into `classes`; -1 for an unlabeled sample.
        - `domains`: int, (n_samples,). Indices into `domain_names`.
        - `training`, `test`: bool, (n_samples,). Both are true where the dataset's protocol
          holds out no test set.
        - `origins`: int, (n_samples,). A group id, equal for samples derived from one original.
        - `examples(domain, count, label=None)`: the indices of up to `count` test samples.
        - `inputs(task, indices)`: the inputs that `model` takes, (n, channels, height, width).
          A table's are its raw values, (n, 1, 1, n_features).

    Raises
    ------
    DabiasError
        If `dataset` is unknown, or is a benchmark whose files have not been downloaded.
    """
    store = Store()
    loaded_dataset, manifest = load_dataset(store, dataset), store.read_manifest(dataset)
    if manifest and manifest.recipe.scaling:
        return UnscaledTable.from_dataset(loaded_dataset, manifest.recipe)
    return loaded_dataset


def download(dataset: str, on_progress: ProgressListener | None = None) -> Dataset:
    """Download a benchmark's missing files and load it. This accepts the terms in its `credits`.

    Parameters
    ----------
    dataset : str
        A name from `datasets()`. Files that are in `DABIAS_DATA` or the store are not fetched.
    on_progress : callable, optional
        Receives progress updates.

    Returns
    -------
    Dataset
        As from `load`.

    Raises
    ------
    DabiasError
        If `dataset` is unknown, a download fails, or a checksum does not match.
    """
    store = Store()
    queue.enqueue_dataset(store, get_dataset_info(store, dataset).name)
    foreground.run_job(store, queue.get_dataset_job_id(dataset), on_progress)
    return load_dataset(store, dataset)


def add(
    name: str,
    data: str | Path | Sequence[str] | Mapping[str, Any],
    *,
    encoder: str = SUGGESTED_ENCODERS[0],
    label: str | None = None,
    domain: str | None = None,
    ignore: Sequence[str] = (),
    features: str | None = None,
    layout: str | Sequence[str] | Mapping[str, str] = (),
    replace: bool = False,
    on_progress: ProgressListener | None = None,
) -> ImportManifest:
    """Import photos, tables or arrays as a dataset.

    Parameters
    ----------
    name : str
        The new dataset's name.
    data : str, Path, sequence of str, or mapping
        One path; several, each as "PATH" or "DOMAIN=PATH"; or a mapping from domain names to
        either paths or in-memory data. In-memory data is `samples` or a tuple `(samples, labels)`.
        `samples` is a DataFrame, a numeric array (n, n_features), or uint8 images
        (n, height, width) or (n, height, width, 3). `labels` has shape (n,).
    encoder : str
        For photos: the name or directory of a pretrained model that extracts features, or "pixels".
    label : str, optional
        For tables: the label column, or "last".
    domain : str, optional
        For tables: the column of domain names.
    ignore : sequence of str
        For tables: the columns to exclude.
    features : str, optional
        For an NPZ or MAT file with several matrices: the name of the feature matrix.
    layout : str, sequence of str, or mapping
        For photos: the role of each directory level, as "split/class" or {"prod": "skip"}. The
        roles are domain, split, class and skip. By default they are inferred.
    replace : bool
        Replace an existing dataset called `name`. Its runs keep their version of the data.
    on_progress : callable, optional
        Receives progress updates.

    Returns
    -------
    ImportManifest
        `print` gives the full report.

        - `domains`: for each domain name, `samples`, `classes` (a count per class name),
          `missing_classes` and `duplicates` (a count).
        - `skipped`: the files, rows and columns that were not imported, with `item` and `reason`.
        - `duplicates`: the first repeated samples, with `item` and `original`.
        - `layout`: how the directory levels were interpreted.

    Raises
    ------
    DabiasError
        If `name` is invalid or taken, the data cannot be read, or an option does not apply to it.
    """
    from dabias_core.datasets.importers import array_import, file_import

    store = Store()
    request = ImportRequest(
        name=name,
        paths=(),
        encoder=encoder,
        columns=ColumnConfig(label=label, domain=domain, features=features, ignore=tuple(ignore)),
        layout=parse_layout(layout),
        replace=replace,
    )
    with report_without_job(store, on_progress) as report:
        if not isinstance(data, Mapping):
            request = request.with_paths([str(data)] if isinstance(data, str | Path) else data)
        elif all(isinstance(value, str | Path) for value in data.values()):
            paths = tuple((key, str(resolve_existing_path(path))) for key, path in data.items())
            request = request.model_copy(update={"paths": paths})
        else:
            return array_import.import_arrays(store, request, data, report)
        return file_import.import_files(store, request, report)


def audit(
    dataset: str,
    source: str | Sequence[str],
    target: str,
    *,
    html: str | Path | None = None,
    on_progress: ProgressListener | None = None,
) -> Audit:
    """Test for dataset shift between domains, and diagnose its causes.

    The result is stored, and returned again for the same data and domains.

    Parameters
    ----------
    dataset : str
        A name from `datasets()`.
    source : str or sequence of str
        The source domains, which are pooled.
    target : str
        The domain to compare them with.
    html : str or Path, optional
        Where to write a self-contained HTML report.
    on_progress : callable, optional
        Receives progress updates.

    Returns
    -------
    Audit
        - `shifted`, `p_value`: the decision and the p-value of the overall test.
        - `domain_auc`: the held-out AUC of a domain classifier.
        - `verdict`, `scope`: a summary sentence, and the samples on which it is based.
        - `gap`: the two-sample statistics of source against target. `control` has the same for two
          halves of the source, or is None if the source is too small.
        - `findings`: the detected causes, strongest first, with `kind`, `title`, `text`,
          `strength` and `advice`.
        - `classes`: each class's priors and within-class domain AUC.
        - `matrix`: a linear classifier's accuracy for each pair of training and test domain.
        - `source_accuracy`, `target_accuracy`: that classifier's accuracies, or None without
          labels.

    Raises
    ------
    DabiasError
        If a name is unknown, `target` is also a source, or `html` cannot be written.
    """
    from dabias_core.plotting.audit_report import render_audit_report

    store = Store()
    loaded_dataset = load_dataset(store, dataset)
    task = loaded_dataset.make_task(source, target)
    client = ResultClient(store)
    result = foreground.compute_result(store, lambda: client.get_audit(task), on_progress)
    if (manifest := store.read_manifest(dataset)) and manifest.partial_import_warning:
        scope = f"{result.scope} {manifest.partial_import_warning}"
        result = result.model_copy(update={"scope": scope})
    if html:
        write_output(Path(html), render_audit_report(result, loaded_dataset, task))
    return result


def run(
    dataset: str,
    source: str | Sequence[str],
    target: str,
    method: str,
    *,
    effort: str = "quick",
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    on_progress: ProgressListener | None = None,
) -> Run:
    """Train a method in this process, or return the stored run of an identical request.

    Parameters
    ----------
    dataset : str
        A name from `datasets()`.
    source : str or sequence of str
        The labeled source domains.
    target : str
        The domain to evaluate on.
    method : str
        A name from `methods()`.
    effort : {"quick", "standard", "thesis"}
        The preset of hyperparameter defaults.
    seed : int
        The seed of training, and of any few-shot or validation split.
    settings : mapping, optional
        Hyperparameter values that override the defaults.
    device : str
        "auto", "cpu", "cuda", "cuda:N" or "mps". It is not part of the run's id.
    on_progress : callable, optional
        Receives progress updates.

    Returns
    -------
    Run
        - `id`: a hash of the request.
        - `folder`: the run's directory in the store.
        - `request`: `task` (with `dataset`, `sources` and `target`), `method`, `effort`, `seed`
          and `parameters` (every hyperparameter).
        - `result`: `source_accuracy` and `target_accuracy` (fractions of the test samples; the
          latter is None without target labels), `estimated_accuracy` (on the target, without its
          labels), `validation` (source validation accuracy by selection rule), `selected`
          (cross-validated hyperparameters), `explanation`, `fit_seconds`, `device`, `environment`
          and `partial_import`.

    Raises
    ------
    DabiasError
        If a name or a hyperparameter is invalid, the method does not apply to the task, or
        training fails or is cancelled.
    """
    store = Store()
    loaded_dataset = load_dataset(store, dataset)
    task = loaded_dataset.make_task(source, target)
    request = make_request(loaded_dataset, task, method, effort, seed, settings)
    _train_or_raise(store, [request], device, on_progress)
    return store.get_run(request.id)


def runs() -> list[dict[str, Any]]:
    """List the runs in the store, oldest first, including unfinished ones.

    Returns
    -------
    list of dict
        The keys are `run_id`, `label`, `state` (queued, running, done, failed or cancelled),
        `error`, `dataset`, `sources`, `target`, `method`, `effort`, `seed`, `parameters`, and the
        fields of `run(...).result`. Values that a run does not have yet are None.
    """
    store = Store(cleanup_only=True)
    list_active_jobs(store)  # requeues running jobs whose process has died
    rows = [_build_run_row(job, stored_run) for job, stored_run in store.list_runs()]
    return rows + [_build_run_row(job, None) for job in store.list_runs_without_request()]


def sweep(
    spec: str | Path | Mapping[str, Any],
    *,
    out: str | Path | None = None,
    device: str = "auto",
    scheduler: str | None = None,
    on_progress: ProgressListener | None = None,
) -> "SweepResults":
    """Compare methods over tasks and seeds, training only the runs that are not stored.

    A failed run does not stop the sweep. It is reported in its row's `failures`.

    Parameters
    ----------
    spec : str, Path or mapping
        A TOML file, or its contents: `dataset`, `tasks` and `methods`, and optionally `effort`,
        `seeds`, `trials`, `selection` and `settings`.
    out : str or Path, optional
        A new or empty directory for the CSV, Markdown, LaTeX and BibTeX exports.
    device : str
        As for `run`.
    scheduler : str, optional
        The address of a Dask scheduler to train on. Its workers must share the store's directory.
    on_progress : callable, optional
        Receives progress updates.

    Returns
    -------
    SweepResults
        - `rows`: one per method, with `label`, `accuracy` (target accuracy of the selected trials:
          `mean` and the 95% `interval`), `oracle` (the same with selection by target labels),
          `seconds` and `failures` (pairs of a request and a message).
        - `comparisons`: the paired test for each ordered pair of labels.
        - `leaders`: the label with the highest mean accuracy, and those that it does not
          significantly beat. It is empty with fewer than two seeds.

    Raises
    ------
    DabiasError
        If `spec` is invalid, `out` is not empty, or the scheduler cannot be reached.
    """
    from dabias_core.experiments.sweeps.results import SweepResults
    from dabias_core.plotting.sweep_exports import SWEEP_EXPORTERS

    store = Store()
    config = validate_settings(Sweep, spec if isinstance(spec, Mapping) else read_toml(Path(spec)))
    plan = make_sweep_plan(load_dataset(store, config.dataset), config)
    if config not in store.list_sweeps():  # a stored sweep opens even with inactive settings
        plan.require_active_settings()
    if out:
        check_directory_empty(Path(out))
    store.save_sweep(config)
    if scheduler:
        device = normalize_scheduler_address(scheduler)
    train_requests(store, plan.requests, device, on_progress)
    results = SweepResults(store, plan)
    if out:
        with stage_output_directory(Path(out)) as directory:
            for file_name, render in SWEEP_EXPORTERS.items():
                (directory / file_name).write_bytes(render(results).encode())
    return results


def reproduce(
    table: str,
    *,
    effort: str = "standard",
    seeds: int = 1,
    methods: Sequence[str] = (),
    device: str = "auto",
    on_progress: ProgressListener | None = None,
) -> list[TableCell]:
    """Train the missing runs of a table of the thesis in this process.

    Nothing is downloaded. Cells whose dataset is not available stay unmeasured.

    Parameters
    ----------
    table : str
        The table's number, such as "6.2".
    effort : {"quick", "standard", "thesis"}
        The preset of hyperparameter defaults.
    seeds : int
        The number of runs per cell, with seeds from 0.
    methods : sequence of str
        The names of the methods to include. The default is all of the table's.
    device : str
        As for `run`.
    on_progress : callable, optional
        Receives progress updates.

    Returns
    -------
    list of TableCell
        Each has the headings `method` and `task`, the accuracies `published` and `measured` (the
        mean over seeds, or None), their `difference` (measured minus published) and its `runs`.

    Raises
    ------
    DabiasError
        If an argument is invalid, none of the table's datasets is available, or a run fails.
    """
    store, thesis_table = Store(), get_thesis_table(table)
    if not isinstance(seeds, int) or not 1 <= seeds <= MAX_SEEDS:
        raise DabiasError(f"seeds={seeds!r} is invalid; use an integer from 1 to {MAX_SEEDS}.")
    table_methods = dict.fromkeys(method.name for method in thesis_table.methods.values())
    for method in methods:
        check_known_name(f"Table {table} method", method, table_methods)
    available_names = [name for name in thesis_table.datasets if is_dataset_available(store, name)]
    # If none is available, `load_dataset` raises with the download instructions.
    loaded_datasets = {
        name: load_dataset(store, name) for name in available_names or thesis_table.datasets
    }

    def load_selected_cells() -> list[TableCell]:
        return [
            cell
            for cell in load_table_cells(store, thesis_table, loaded_datasets, effort, seeds)
            if thesis_table.methods[cell.method].name in (methods or table_methods)
        ]

    requests = [request for cell in load_selected_cells() for request in cell.requests]
    _train_or_raise(store, sorted(requests, key=lambda request: request.seed), device, on_progress)
    return load_selected_cells()


def embed(
    run: Run | str,
    projection: str = "tsne",
    *,
    points: int = SNAPSHOT_SAMPLE_COUNT,
    on_progress: ProgressListener | None = None,
    **options: int,
) -> EmbeddingTable:
    """Project a run's features to two dimensions, or return the stored projection.

    Parameters
    ----------
    run : Run or str
        A finished run, its id, or a unique prefix of its id.
    projection : {"tsne", "umap", "pca"}
        The dimensionality reduction.
    points : int
        The maximum number of samples, from 10 to 100,000. Source and target samples alternate,
        and test samples come first.
    on_progress : callable, optional
        Receives progress updates.
    **options : int
        `perplexity` for t-SNE (default 30) and `neighbours` for UMAP (default 15), from 2 to 500.

    Returns
    -------
    EmbeddingTable
        - `points`: a DataFrame with one row per sample, and the columns `x`, `y`, `domain`,
          `label` and `predicted`.
        - `trustworthiness`: from 0 to 1, how well nearest neighbors are preserved.
        - `seconds`: the time that the projection took when it was computed.

    Raises
    ------
    DabiasError
        If `run` is unknown or unfinished, or an option is invalid.
    """
    from dabias_core.plotting.tables import build_embedding_table

    store = Store()
    run = _resolve_finished_run(store, run)
    check_known_name("projection", projection, PROJECTIONS)
    for option in options:
        check_known_name("option", option, ["perplexity", "neighbours"])
    view = validate_settings(
        EmbeddingConfig, {"projection": projection, "points": points, **options}
    )
    client = ResultClient(store)
    embedding = foreground.compute_result(store, lambda: client.get_view(run, view), on_progress)
    table = build_embedding_table(load_task_dataset(store, run.request.task), embedding)
    return EmbeddingTable(table, float(embedding.trustworthiness[-1]), embedding.seconds)


def model(run: Run | str) -> "Pipeline":
    """Load a run's fitted model on the CPU, with the preprocessing of its dataset.

    Parameters
    ----------
    run : Run or str
        A finished run, its id, or a unique prefix of its id.

    Returns
    -------
    torch.nn.Module
        It maps inputs to class scores (n, n_classes), with the target domain's mapping. For a
        table, the inputs are a DataFrame or raw values (n, n_features). For images, they are uint8
        (n, height, width) or (n, height, width, 3), or floats from `Dataset.inputs`.

        - `encoder`: inputs to features (n, n_components).
        - `classifier`: features to class scores.
        - `decoder`: features to reconstructions (n, n_outputs, channels, height, width), or None.

    Raises
    ------
    DabiasError
        If `run` is unknown or unfinished, or its dataset version has been removed.
    """
    from dabias_core.experiments.pipelines import load_pipeline

    store = Store()
    return load_pipeline(store, _resolve_finished_run(store, run))


def predict(
    run: Run | str, path: str | Path, *, on_progress: ProgressListener | None = None
) -> tuple["pd.DataFrame", list[SkippedItem]]:
    """Predict the classes of new photos or table rows, preprocessed as the run's dataset was.

    Parameters
    ----------
    run : Run or str
        A finished run, its id, or a unique prefix of its id.
    path : str or Path
        A photo, a directory or ZIP archive of photos, or a table. Columns are matched by name.
    on_progress : callable, optional
        Receives progress updates.

    Returns
    -------
    predictions : DataFrame
        One row per sample, with the columns `name` and `predicted` (a class name).
    skipped : list of SkippedItem
        The files, rows and columns that were not used, with `item` and `reason`.

    Raises
    ------
    DabiasError
        If `run` is unknown or unfinished, or `path` has no readable data of the run's kind.
    """
    from dabias_core.experiments.prediction import predict_files

    store = Store()
    run = _resolve_finished_run(store, run)
    with report_without_job(store, on_progress) as report:
        return predict_files(store, run, resolve_existing_path(path), report)


def export(
    run: Run | str, out: str | Path, *, on_progress: ProgressListener | None = None
) -> list[Path]:
    """Write a run's weights, request, result, features, predictions and t-SNE coordinates.

    Parameters
    ----------
    run : Run or str
        A finished run, its id, or a unique prefix of its id.
    out : str or Path
        A new or empty directory. After a failure it contains no files.
    on_progress : callable, optional
        Receives progress updates.

    Returns
    -------
    list of Path
        coordinates.csv, features.npy, inputs.json, model.safetensors, predictions.csv,
        request.json and result.json. features.npy is (n_samples, n_components), in the row order
        of predictions.csv.

    Raises
    ------
    DabiasError
        If `run` is unknown or unfinished, or `out` is not empty or cannot be written.
    """
    from dabias_core.experiments.export import export_model
    from dabias_core.plotting.tables import format_csv

    store, output_directory = Store(), Path(out)
    run = _resolve_finished_run(store, run)
    check_directory_empty(output_directory)
    coordinates = embed(run, on_progress=on_progress).points
    with stage_output_directory(output_directory) as directory:
        tables = {"predictions": export_model(store, run, directory), "coordinates": coordinates}
        for name, table in tables.items():
            (directory / f"{name}.csv").write_bytes(format_csv(table).encode())
    return sorted(output_directory.iterdir())


def prepare(on_progress: ProgressListener | None = None) -> int:
    """Precompute every result that the lessons can show, in this process.

    Parameters
    ----------
    on_progress : callable, optional
        Receives progress updates.

    Returns
    -------
    int
        The number of lesson figures, counting each combination of a figure's controls.

    Raises
    ------
    DabiasError
        If a job fails or is cancelled.
    """
    from dabias_core.lessons import precompute

    store = Store()
    with report_without_job(store, on_progress) as report:
        return precompute.precompute_scenes(store, report)


def share(dataset: str, shared: bool = True) -> None:
    """Make an imported dataset, its runs and its audits visible to visitors in class mode.

    Parameters
    ----------
    dataset : str
        The name of an imported dataset. Replacing its data makes it private again.
    shared : bool
        False makes it private.

    Raises
    ------
    DabiasError
        If `dataset` is unknown or built in.
    """
    class_mode.share_dataset(Store(), dataset, shared)


def cancel(run: Run | str) -> bool:
    """Cancel a queued or running training job, without waiting for it to stop.

    Parameters
    ----------
    run : Run or str
        A run, its id, or a unique prefix of its id.

    Returns
    -------
    bool
        False if the job had already ended.

    Raises
    ------
    DabiasError
        If `run` is unknown.
    """
    store = Store(cleanup_only=True)
    return queue.cancel_job(store, _resolve_run(store, run).id)


def stop() -> int:
    """Cancel all jobs, and wait for the background processes to exit.

    Returns
    -------
    int
        The number of jobs that were cancelled.

    Raises
    ------
    DabiasError
        If a job is still running after 30 seconds.
    """
    return lifecycle.stop_all_jobs(Store(cleanup_only=True))


def usage() -> list[cleanup.DiskUsage]:
    """Measure the disk space that each dataset and its runs use in the store.

    Returns
    -------
    list of DiskUsage
        Named tuples of `name`, `data_bytes`, `runs` (a count) and `run_bytes`, largest first.
    """
    return cleanup.measure_disk_usage(Store(cleanup_only=True))


def remove(*names: Run | str, with_runs: bool = False) -> list[str]:
    """Remove runs and datasets from the store: all of them, or none.

    A dataset's earlier versions, audits and sweeps are removed with it, and so are downloads that
    no other stored benchmark uses. The files that it was imported from are not touched.

    Parameters
    ----------
    *names : Run or str
        Runs, run ids or their unique prefixes, and dataset names.
    with_runs : bool
        Also remove the runs of the named datasets.

    Returns
    -------
    list of str
        The ids of the removed runs.

    Raises
    ------
    DabiasError
        If a name is unknown, one of the jobs is running, or a dataset has runs and `with_runs` is
        false.
    """
    identifiers = [name if isinstance(name, str) else name.id for name in names]
    removed_runs = cleanup.remove_from_store(Store(cleanup_only=True), identifiers, with_runs)
    return [removed_run.id for removed_run in removed_runs]


def _build_run_row(job: Job, run: Run | None) -> dict[str, Any]:
    row: dict[str, Any] = dict.fromkeys(
        [*RunResult.model_fields, *LISTED_TASK_FIELDS, *LISTED_REQUEST_FIELDS, "label"]
    )
    row |= {"run_id": job.id, "state": job.state.value, "error": job.error}
    if run:
        row |= run.request.task.model_dump(mode="json", include=set(LISTED_TASK_FIELDS))
        row |= run.request.model_dump(include=set(LISTED_REQUEST_FIELDS))
        row["label"] = run.request.label
        if run.is_finished and job.state != JobState.FAILED:
            row |= run.result.model_dump()
    return row


def _train_or_raise(
    store: Store, requests: list[Request], device: str, listener: ProgressListener | None
) -> None:
    if errors := train_requests(store, requests, device, listener):
        raise DabiasError(errors[0])


def _resolve_run(store: Store, run: Run | str) -> Run:
    return store.find_run(run) if isinstance(run, str) else run


def _resolve_finished_run(store: Store, run: Run | str) -> Run:
    run = _resolve_run(store, run)
    if not run.is_finished:
        raise DabiasError(f"Run {run.id} has not finished; `dabias runs` shows its state.")
    return run
