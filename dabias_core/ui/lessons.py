"""The sections of the Lessons page. No other part of the dashboard imports `lessons`."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from dabias_core.jobs.queue import enqueue_run
from dabias_core.lessons.client import LessonClient
from dabias_core.lessons.parser import Lesson, LessonStep, load_lessons
from dabias_core.lessons.scene import (
    DashboardLink,
    Scene,
    SceneElement,
    SceneOutput,
    SelectedOptions,
)
from dabias_core.lessons.scenes import SCENES
from dabias_core.plotting.serialization import SerializedFigure
from dabias_core.store.home import Store
from dabias_core.ui import url_widgets
from dabias_core.ui.captions import draw_page_heading
from dabias_core.ui.components import draw_gallery, draw_serialized_chart
from dabias_core.ui.task_selector import open_runs, open_task
from dabias_core.ui.url_state import get_option, switch_page, update_url
from dabias_core.ui.waiting import load_or_wait


def read_lesson_step() -> tuple[Lesson, int] | None:
    """Return the lesson in the URL and its step number, counted from 1, or None if it has none."""
    by_number = {lesson.number: lesson for lesson in load_lessons()}
    if (number := get_option("lesson", by_number, None)) is None:
        return None
    lesson = by_number[number]
    return lesson, get_option("step", range(1, len(lesson.steps) + 1), 1)


def _open_step(lesson_number: int | None = None, step_number: int | None = None) -> None:
    """Open a step or, without arguments, the table of contents."""
    update_url(lesson=lesson_number, step=step_number, answer=None, control=None)


def draw_table_of_contents() -> None:
    """Draw a card for each lesson."""
    draw_page_heading(
        "Lessons", "Five to eight minutes each. Predict, move one control, and see why."
    )
    lessons = load_lessons()
    for start in range(0, len(lessons), 2):
        for column, lesson in zip(st.columns(2, border=True), lessons[start:], strict=False):
            label = f"**{lesson.number}\\. {lesson.title}**"
            column.button(label, on_click=_open_step, args=(lesson.number, 1), type="tertiary")
            column.caption(lesson.summary)


def _draw_question(step: LessonStep) -> str | None:
    """Draw the step's question and answers, and return the selected answer."""
    selected_index = get_option("answer", range(len(step.answers)), None)
    with st.container(gap=None, key="answers"):
        st.markdown(f"**{step.question}**")
        # Buttons, because a focused radio group would capture the Page Down shortcut.
        for index, answer in enumerate(step.answers):
            icon = "radio_button_checked" if index == selected_index else "radio_button_unchecked"
            st.button(
                answer,
                key=f"answer-{index}",
                type="tertiary",
                wrap=True,
                icon=f":material/{icon}:",
                on_click=update_url,
                kwargs={"answer": index},
            )
    return None if selected_index is None else step.answers[selected_index]


def _draw_scene_control(scene: Scene) -> SelectedOptions:
    label, options, default = scene.control_label, list(scene.options), scene.default_selection
    if not label:
        return default
    if scene.is_multiselect:
        return tuple(url_widgets.pills(label, options, default, "control", wrap=True))
    return (url_widgets.segmented_control(label, options, default[0], "control", wrap=True),)


@st.cache_resource(show_spinner=False)
def _load_scene_output(_store: Store, name: str, selection: SelectedOptions) -> SceneOutput:
    """Build scene `name`. The cache is shared by all sessions, and has under 100 possible keys."""
    return SCENES[name].build_output(LessonClient(_store), selection)


def _draw_scene_elements(elements: Sequence[SceneElement], key: str) -> None:
    for index, element in enumerate(elements):
        if isinstance(element, SerializedFigure):
            draw_serialized_chart(element, f"{key}-{index}")
        else:
            draw_gallery(element, f"{key}-{index}")


def _draw_scene_step(store: Store, step: LessonStep, name: str) -> DashboardLink | None:
    """Draw a step with scene `name`. Returns its link once it is answered and its results exist.

    The explanation is in the second column, so that on a phone it follows the figure.
    """
    scene = SCENES[name]
    text_column, scene_column = st.columns([2, 3], gap="large")
    with text_column:
        st.markdown(step.introduction)
        is_answered = _draw_question(step) is not None
    with scene_column:
        selection = _draw_scene_control(scene) if is_answered else scene.default_selection
        output = load_or_wait(store, lambda: _load_scene_output(store, name, selection))
        if output is None:
            return None
        elements = output.after_answer if is_answered else output.before_answer
        _draw_scene_elements(elements, f"{name}-{is_answered}")
        if not is_answered:
            return None
        st.markdown(step.explanation.format_map(output.placeholders))
        return output.link


def _draw_quiz_step(step: LessonStep) -> None:
    with st.container(width=700):
        st.markdown(step.introduction)
        if (answer := _draw_question(step)) == step.correct_answer:
            st.success(f"**Yes.** {step.explanation}", icon=":material/check:")
        elif answer:
            st.warning(f"**Not quite.** {step.explanation}", icon=":material/close:")


def _draw_step_buttons(lesson: Lesson, step_number: int) -> None:
    """Draw Back and Next. Their shortcuts are the keys that a presentation remote sends."""
    if step_number > 1:
        label, action = "Back", partial(_open_step, lesson.number, step_number - 1)
    else:
        label, action = "All lessons", partial(_open_step)
    st.button(label, on_click=action, shortcut="PageUp")
    if step_number < len(lesson.steps):
        label, action = "Next", partial(_open_step, lesson.number, step_number + 1)
    elif lesson.number < len(load_lessons()):
        label, action = "Next lesson", partial(_open_step, lesson.number + 1, 1)
    else:
        label, action = "All lessons", partial(_open_step)
    st.button(label, key="next", on_click=action, type="primary", shortcut="PageDown")


def _open_dashboard_link(store: Store, link: DashboardLink) -> None:
    for request in link.requests:
        # A run that shared another's training has no job record yet.
        enqueue_run(store, request, from_lesson=True)
    if link.requests:
        open_runs(link.requests)
    elif link.task:
        open_task(link.task)
    if link.playground_configs:
        left, right = link.playground_configs
        update_url(**left.toy.model_dump(), left=left.method, right=right.method, play=None)
    switch_page(link.page)


def draw_step(store: Store, lesson: Lesson, step_number: int) -> None:
    """Draw step `step_number` of `lesson`, counted from 1, with its navigation buttons."""
    step, link = lesson.steps[step_number - 1], None
    draw_page_heading(
        step.title, f"Lesson {lesson.number}, {lesson.title}: {step_number} of {len(lesson.steps)}"
    )
    with st.container(key="lesson"):
        if step.scene:
            link = _draw_scene_step(store, step, step.scene)
        else:
            _draw_quiz_step(step)
    with st.container(horizontal=True):
        _draw_step_buttons(lesson, step_number)
        if link and st.button(
            "Open in the dashboard", type="tertiary", icon=":material/open_in_new:"
        ):
            _open_dashboard_link(store, link)
