"""The lessons' Markdown agrees with the scenes and with the manual. No network is trained."""

from dataclasses import replace
from string import Formatter

import pytest

from benchmarks.harness import ROOT
from dabias_core.lessons.parser import load_lessons
from dabias_core.lessons.precompute import compute_scene
from dabias_core.lessons.scenes import SCENES

STEPS = [step for lesson in load_lessons() for step in lesson.steps]


def find_placeholders(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name is not None}


def test_each_lesson_has_scenes_then_a_quiz_whose_answer_is_in_the_manual():
    manual = (ROOT / "docs/teaching.md").read_text(encoding="utf-8")
    assert len(load_lessons()) == 8
    assert sorted(step.scene for step in STEPS if step.scene) == sorted(SCENES)
    for lesson in load_lessons():
        *scene_steps, quiz = lesson.steps
        assert all(step.scene and step.correct_answer is None for step in scene_steps)
        assert quiz.correct_answer in manual


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.scene or step.title)
def test_only_explanations_have_placeholders_and_their_scenes_declare_them(step):
    assert not find_placeholders(" ".join([step.introduction, step.question, *step.answers]))
    placeholders = find_placeholders(step.explanation)
    if step.scene:
        assert placeholders
        assert placeholders <= SCENES[step.scene].placeholder_names
    else:
        assert not placeholders


@pytest.mark.parametrize(
    "name", ["label_shift", "witness_function", "permutation_test", "error_bound"]
)
def test_synthetic_scenes_fill_their_explanations(store, name):
    (step,) = (step for step in STEPS if step.scene == name)
    output = compute_scene(store, SCENES[name], SCENES[name].default_selection)
    assert not find_placeholders(step.explanation.format_map(output.placeholders))


def test_a_scene_must_return_the_placeholders_that_it_declares(store):
    scene = replace(SCENES["witness_function"], placeholder_names=frozenset({"accuracy"}))
    with pytest.raises(ValueError, match=r"'witness_function'.*declares \['accuracy'\]"):
        compute_scene(store, scene, scene.default_selection)
