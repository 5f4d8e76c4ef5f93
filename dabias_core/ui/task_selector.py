"""The sidebar's dataset, source and target selectors."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from dabias_core.catalog.datasets import DEFAULT_DATASET
from dabias_core.catalog.request import Request, Task
from dabias_core.datasets.storage import get_dataset_info, list_dataset_infos
from dabias_core.errors import DabiasError
from dabias_core.store.home import Store
from dabias_core.ui.url_state import get_value, get_values, normalize_url, update_url
from dabias_core.ui.url_widgets import bind_widget


class DatasetUnavailableError(DabiasError):
    """The URL names a dataset that the current user's store does not have."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"The dataset {name!r} is unavailable: it was removed or unshared, or is not in this "
            "store; choose another in the sidebar."
        )


def _read_dataset_name() -> str:
    return get_value("dataset") or DEFAULT_DATASET.name


def _get_task_key() -> tuple[object, ...]:
    return get_value("dataset"), frozenset(get_values("source") or ()), get_value("target")


def _change_task(dataset: str, sources: Sequence[str], target: str) -> None:
    """Select a task, with the runs that it last showed."""
    runs_by_task = st.session_state.setdefault("runs-by-task", {})
    runs_by_task[_get_task_key()] = get_values("runs")
    if dataset != get_value("dataset"):
        update_url(sweep=None)
    update_url(dataset=dataset, source=sources, target=target, method=None)
    update_url(runs=runs_by_task.get(_get_task_key()))


def open_dataset(store: Store, name: str) -> None:
    """Select the default task of dataset `name`, from the next script run on."""
    info = get_dataset_info(store, name)
    _change_task(name, info.sources, info.target)


def open_task(task: Task) -> None:
    """Select `task`, from the next script run on."""
    _change_task(task.dataset, task.sources, task.target)


def open_runs(requests: Sequence[Request]) -> None:
    """Select the task that `requests` share, and their runs, from the next script run on."""
    open_task(requests[0].task)
    update_url(runs=[request.label for request in requests])


def _draw_name_selectbox(
    label: str,
    names: list[str],
    name: str,
    key: str,
    on_change: Callable[[str], None],
    **kwargs: Any,
) -> None:
    """Draw a selectbox, which is empty if the URL's `name` is not among `names`."""
    index = names.index(name) if name in names else None
    binding = bind_widget(key, None if index is None else name, on_change)
    st.selectbox(label, names, index, **binding, **kwargs)


def read_task(store: Store) -> tuple[str, list[str], str]:
    """Return the URL's dataset, sources and target, or their defaults.

    Raises `DatasetUnavailableError` if `store` has no such dataset. The domains are not validated.
    """
    name = _read_dataset_name()
    if (info := list_dataset_infos(store).get(name)) is None:
        raise DatasetUnavailableError(name)
    if (sources := get_values("source")) is None:
        sources = list(info.sources)
    return name, sources, get_value("target") or info.target


def draw_task_selector(store: Store) -> None:
    """Draw the three selectors, and write their defaults to the URL."""
    datasets, name = list_dataset_infos(store), _read_dataset_name()

    def change_dataset(new_name: str) -> None:
        _change_task(new_name, datasets[new_name].sources, datasets[new_name].target)

    _draw_name_selectbox("Dataset", list(datasets), name, "dataset", change_dataset)
    if name not in datasets:
        return
    (_, sources, target), domains = read_task(store), list(datasets[name].domains)
    normalize_url(dataset=name, source=sources, target=target)

    def change_target(new_target: str) -> None:
        """A source that becomes the target is replaced by the previous target."""
        swapped = (target if source == new_target else source for source in sources)
        new_sources = [source for source in dict.fromkeys(swapped) if source in domains]
        _change_task(name, new_sources, new_target)

    known_sources = [source for source in dict.fromkeys(sources) if source in domains]
    st.multiselect(
        "Sources",
        domains,
        known_sources,
        help="The labeled domains that a model is trained on.",
        **bind_widget("source", known_sources, lambda new: _change_task(name, new, target)),
    )
    _draw_name_selectbox(
        "Target",
        domains,
        target,
        "target",
        change_target,
        help="The domain that a model is evaluated on. Its labels are not used in training.",
    )
