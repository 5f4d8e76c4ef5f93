"""The registry of scenes, by the names that the lessons' Markdown uses."""

from dabias_core.lessons.scene import Scene
from dabias_core.lessons.scenes import datasets, methods, pitfalls, synthetic

SCENES = {
    scene.name: scene
    for module in (datasets, methods, pitfalls, synthetic)
    for scene in vars(module).values()
    if isinstance(scene, Scene)
}
