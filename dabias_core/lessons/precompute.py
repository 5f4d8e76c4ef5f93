"""Compute the results that scenes need in this process, without a supervisor."""

from collections.abc import Callable

from dabias_core.jobs import foreground
from dabias_core.lessons.client import LessonClient
from dabias_core.lessons.scene import Scene, SceneOutput, SelectedOptions
from dabias_core.lessons.scenes import SCENES
from dabias_core.store.home import Store


def compute_scene(store: Store, scene: Scene, selection: SelectedOptions) -> SceneOutput:
    """Build the output of `scene` for `selection`, after running the jobs that it lacks."""
    client = LessonClient(store)
    return foreground.compute_result(store, lambda: scene.build_output(client, selection))


def precompute_scenes(store: Store, report: Callable[[str, float], None]) -> int:
    """Compute every scene for every value of its control, and return the number of outputs."""
    cases = [(scene, selection) for scene in SCENES.values() for selection in scene.all_selections]
    for index, (scene, selection) in enumerate(cases):
        report(f"Figure {index + 1} of {len(cases)}", index / len(cases))
        compute_scene(store, scene, selection)
    return len(cases)
