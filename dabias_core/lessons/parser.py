"""Parse the lessons' Markdown files.

A file has a `# Title`, a summary line, and steps. A step has a `## Title`, an optional
`<!-- scene: name -->`, an introduction, a question in bold, a task list of answers, and an
explanation, which is shown once an answer is chosen. The explanation is a format string over the
scene's placeholders, as in `{target_accuracy:.0%}`. A step without a scene is a quiz, and has one
checked answer.
"""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

TEXT_DIRECTORY = Path(__file__).parent / "text"
STEP_PATTERN = re.compile(
    r"(?P<title>[^\n]+)\n+(?:<!-- scene: (?P<scene>\w+) -->\n+)?(?P<introduction>.*?)"
    r"^\*\*(?P<question>[^*]+)\*\*\n+(?P<answers>(?:- \[[ x]\] [^\n]+\n)+)(?P<explanation>.+)",
    re.DOTALL | re.MULTILINE,
)
ANSWER_PATTERN = re.compile(r"- \[([ x])\] (.+)")


class LessonStep(NamedTuple):
    """One question. It has either a `scene` (a key of `SCENES`) or a `correct_answer`."""

    title: str
    scene: str | None
    introduction: str
    question: str
    answers: tuple[str, ...]
    correct_answer: str | None
    explanation: str


class Lesson(NamedTuple):
    """One Markdown file. `number` counts from 1."""

    number: int
    title: str
    summary: str
    steps: tuple[LessonStep, ...]


def _parse_step(text: str) -> LessonStep:
    if not (match := STEP_PATTERN.fullmatch(text)):
        raise ValueError(f"Lesson step {text[:60]!r} lacks a question, answers or an explanation.")
    answers = ANSWER_PATTERN.findall(match["answers"])
    return LessonStep(
        title=match["title"].strip(),
        scene=match["scene"],
        introduction=match["introduction"].strip(),
        question=match["question"].strip(),
        answers=tuple(answer for _, answer in answers),
        correct_answer=next((answer for mark, answer in answers if mark == "x"), None),
        explanation=match["explanation"].strip(),
    )


def _parse_lesson(number: int, text: str) -> Lesson:
    header, *steps = text.split("\n## ")
    title, _, summary = header.removeprefix("# ").partition("\n")
    return Lesson(number, title, summary.strip(), tuple(map(_parse_step, steps)))


@cache
def load_lessons() -> list[Lesson]:
    """Parse the files of `TEXT_DIRECTORY`, in the order of their names."""
    return [
        _parse_lesson(number, path.read_text(encoding="utf-8"))
        for number, path in enumerate(sorted(TEXT_DIRECTORY.glob("*.md")), start=1)
    ]
