"""A scene maps the value of one widget to figures, and to the numbers that a lesson quotes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

from markupsafe import Markup

from dabias_core.catalog.playground import PlaygroundConfig
from dabias_core.catalog.request import Request, Task
from dabias_core.lessons.client import LessonClient
from dabias_core.plotting.serialization import SerializedFigure

SceneElement = SerializedFigure | Markup
SelectedOptions = tuple[str, ...]  # keys of `Scene.options`


class DashboardLink(NamedTuple):
    """The dashboard page that shows a scene's results, and what to select on it."""

    page: str
    task: Task | None = None
    requests: Sequence[Request] = ()
    playground_configs: Sequence[PlaygroundConfig] = ()


class SceneOutput(NamedTuple):
    """The elements to show before and after the student answers, and the explanation's values."""

    before_answer: Sequence[SceneElement]
    after_answer: Sequence[SceneElement]
    placeholders: Mapping[str, Any]
    link: DashboardLink


SceneBuilder = Callable[[LessonClient, Any], SceneOutput]


@dataclass(frozen=True)
class Scene:
    """A builder of a lesson step's figures, with the widget that parameterizes it.

    Attributes
    ----------
    name
        How the Markdown refers to the scene.
    builder
        Takes a client and the selected option's value, or a list of values if `is_multiselect`.
    placeholder_names
        The keys of `SceneOutput.placeholders`, so that the Markdown can be checked without
        training anything.
    control_label
        The widget's label. If it is empty, there is no widget.
    options
        Maps each option's label to its value.
    is_multiselect
        Whether any subset of the options can be selected. All are selected by default.
    default_index
        The index of the default option, unless `is_multiselect`.
    """

    name: str
    builder: SceneBuilder
    placeholder_names: frozenset[str]
    control_label: str
    options: Mapping[str, Any]
    is_multiselect: bool
    default_index: int

    @property
    def default_selection(self) -> SelectedOptions:
        """The widget's initial value."""
        labels = tuple(self.options)
        return labels if self.is_multiselect else (labels[self.default_index],)

    @property
    def all_selections(self) -> Iterator[SelectedOptions]:
        """Every value that the widget can take."""
        for count in range(len(self.options) + 1) if self.is_multiselect else [1]:
            yield from combinations(self.options, count)

    def build_output(self, client: LessonClient, selection: SelectedOptions) -> SceneOutput:
        """Call the builder. It raises `ResultPending` if `client` lacks a result."""
        values = [self.options[label] for label in selection]
        output = self.builder(client, values if self.is_multiselect else values[0])
        if output.placeholders.keys() != self.placeholder_names:
            raise ValueError(
                f"Scene {self.name!r} returned the placeholders {sorted(output.placeholders)}, "
                f"but declares {sorted(self.placeholder_names)}."
            )
        return output


def define_scene(
    name: str,
    control_label: str = "",
    options: Mapping[str, Any] | None = None,
    *,
    placeholders: Sequence[str],
    is_multiselect: bool = False,
    default_index: int = 0,
) -> Callable[[SceneBuilder], Scene]:
    """Return a decorator that wraps a builder in a `Scene` with these attributes."""
    return lambda builder: Scene(
        name,
        builder,
        frozenset(placeholders),
        control_label,
        options or {"": None},
        is_multiselect,
        default_index,
    )
