"""The Lessons page: the table of contents, or the lesson step in the URL."""

from dabias_core.ui.lessons import draw_step, draw_table_of_contents, read_lesson_step
from dabias_core.ui.session import get_session_store

if lesson_step := read_lesson_step():
    draw_step(get_session_store(), *lesson_step)
else:
    draw_table_of_contents()
