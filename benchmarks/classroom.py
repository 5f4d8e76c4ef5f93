"""Load test: 40 simulated visitors step through lessons and pages, while one model trains.

Usage: python -m benchmarks.classroom [MINUTES [STORE]]
Each uses Streamlit's WebSocket protocol on loopback, and acts every 2 to 8 seconds. Latency runs
from the request to the end of the script run, so it excludes the browser's rendering. An untimed
phase at a higher rate follows, to show the server's steady-state memory in a much longer class.
"""

import asyncio
import os
import random
import sys
import tempfile
import time
from collections import defaultdict
from itertools import chain
from pathlib import Path

import numpy as np
import psutil
from streamlit.proto.Alert_pb2 import Alert
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.Common_pb2 import StringArray
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.asyncio.client import ClientConnection, connect

from benchmarks.harness import PAGE_PATHS, find_server_process, run_dashboard, wait_until_idle
from dabias_core import api
from dabias_core.experiments.requests import make_request
from dabias_core.jobs import lifecycle, queue
from dabias_core.jobs.starter_runs import enqueue_starter_runs
from dabias_core.lessons.parser import load_lessons
from dabias_core.store.home import Store

VISITOR_COUNT = 40
THINK_TIME_SECONDS = (2, 8)
PAGE_VISIT_PROBABILITY = 0.25  # after each lesson step
SOAK_SPEEDUP = 8
SOAK_MINUTES = 5
RESPONSE_TIMEOUT_SECONDS = 60
soak_phase = asyncio.Event()
latencies: dict[str, list[float]] = defaultdict(list)
errors: list[str] = []


class Visitor:
    """One simulated browser session."""

    def __init__(self, socket: ClientConnection, seed: int) -> None:
        self.socket, self.random = socket, random.Random(seed)
        self.page = self.query = ""
        self.navigated = False
        self.widget_options: dict[str, list[WidgetState]] = {}  # by kind of widget
        self.widget_states: dict[str, WidgetState] = {}
        self.poll_intervals: dict[str, float] = {}  # by fragment id, in seconds

    async def rerun_script(self, fragment: str = "") -> None:
        if not fragment:
            self.widget_options, self.poll_intervals = {}, {}
        message = BackMsg()
        state = message.rerun_script
        state.page_name, state.query_string = self.page, self.query
        state.is_history_navigation, self.navigated = self.navigated, False  # so the URL is read
        state.fragment_id, state.is_auto_rerun = fragment, bool(fragment)
        state.widget_states.widgets.extend(self.widget_states.values())
        self.widget_states = {
            key: widget for key, widget in self.widget_states.items() if not widget.trigger_value
        }
        await self.socket.send(message.SerializeToString())
        while True:
            response = ForwardMsg.FromString(await self.socket.recv(decode=False))
            self.handle_message(response)
            if (
                response.HasField("script_finished")
                and response.script_finished != response.FINISHED_EARLY_FOR_RERUN
            ):
                return

    def handle_message(self, response: ForwardMsg) -> None:
        element = response.delta.new_element
        if response.HasField("auto_rerun"):
            self.poll_intervals[response.auto_rerun.fragment_id] = response.auto_rerun.interval
        elif "answer-" in element.button.id:
            click = WidgetState(id=element.button.id, trigger_value=True)
            self.widget_options.setdefault("answer", []).append(click)
        elif element.HasField("button_group"):
            group = element.button_group
            self.widget_options["control"] = [
                WidgetState(id=group.id, string_array_value=StringArray(data=[option.content]))
                for option in group.options
            ]
        elif element.HasField("exception") or element.alert.format == Alert.ERROR:
            errors.append(f"{self.page}?{self.query}: {element}")

    async def time_action(self, kind: str) -> None:
        start_time = time.perf_counter()
        await asyncio.wait_for(self.rerun_script(), RESPONSE_TIMEOUT_SECONDS)
        latencies["Soak" if soak_phase.is_set() else kind].append(time.perf_counter() - start_time)
        speedup = SOAK_SPEEDUP if soak_phase.is_set() else 1
        next_action_time = time.perf_counter() + self.random.uniform(*THINK_TIME_SECONDS) / speedup
        while (remaining := next_action_time - time.perf_counter()) > 0:
            await asyncio.sleep(min([remaining, *self.poll_intervals.values()]))
            for fragment in list(self.poll_intervals):
                await asyncio.wait_for(self.rerun_script(fragment), RESPONSE_TIMEOUT_SECONDS)

    async def open_page(self, page: str, query: str, kind: str) -> None:
        self.page, self.query, self.widget_states, self.navigated = page, query, {}, True
        await self.time_action(kind)

    async def set_widget(self, widget: str, kind: str) -> None:
        if widget in self.widget_options:
            widget_state = self.random.choice(self.widget_options[widget])
            self.widget_states[widget_state.id] = widget_state
            await self.time_action(kind)

    async def take_lessons(self) -> None:
        while True:
            lesson = self.random.choice(load_lessons())
            for step_number in range(1, len(lesson.steps) + 1):
                await self.open_page(
                    "lessons", f"lesson={lesson.number}&step={step_number}", "Open a step"
                )
                await self.set_widget("answer", "Answer")
                await self.set_widget("control", "Move its control")
                if self.random.random() < PAGE_VISIT_PROBABILITY:
                    await self.open_page(
                        self.random.choice([*PAGE_PATHS, "playground"]), "", "Open a view"
                    )


async def run_visitor(url: str, seed: int) -> None:
    await asyncio.sleep(seed / 4)  # all visitors connect within ten seconds
    websocket_url = f"{url.replace('http', 'ws')}/_stcore/stream"
    async with connect(websocket_url, max_size=None, proxy=None) as socket:
        await Visitor(socket, seed).take_lessons()


async def run_load_test(url: str, minutes: int, server: psutil.Process) -> list[int]:
    """Run all visitors, and return the server's resident memory after each minute, in MB."""
    tasks = [asyncio.create_task(run_visitor(url, seed)) for seed in range(VISITOR_COUNT)]
    memory = []
    for minute in range(minutes + SOAK_MINUTES):
        if minute == minutes:
            soak_phase.set()
        await asyncio.sleep(60)
        memory.append(server.memory_info().rss // 10**6)
    errors.extend(repr(task.exception()) for task in tasks if task.done())
    for task in tasks:
        task.cancel()
    return memory


def main(minutes: str = "10", store_directory: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        store = Store(Path(store_directory or temporary_directory))
        os.environ["DABIAS_HOME"], start_time = str(store.home), time.perf_counter()
        api.prepare()
        print(f"`dabias prepare` took {time.perf_counter() - start_time:.0f} s.\n")
        enqueue_starter_runs(store)
        try:
            with run_dashboard(store, class_mode=True) as url:
                wait_until_idle(store)
                digits = api.load("digits")
                task, settings = digits.make_task(["mnist"], "printed"), {"epochs": 100_000}
                run = queue.enqueue_run(
                    store, make_request(digits, task, "drcn", settings=settings)
                )
                server = find_server_process(url)
                memory = asyncio.run(run_load_test(url, int(minutes), server))
                assert store.read_progress(run.id).fraction, "the training did not run"
        finally:
            lifecycle.stop_all_jobs(store)
    print(
        f"Errors: {len(errors)}.",
        *errors[:5],
        f"MB by minute: {memory[:-SOAK_MINUTES]}.",
        sep="\n",
    )
    print(
        f"Then, over {len(latencies.pop('Soak'))} soak-phase actions: {memory[-SOAK_MINUTES:]}.\n"
    )
    print("| Action | Count | Median, ms | 95th percentile | Slowest |\n|---|---|---|---|---|")
    for kind, seconds in (latencies | {"All": list(chain(*latencies.values()))}).items():
        cells = " | ".join(f"{1000 * value:.0f}" for value in np.percentile(seconds, [50, 95, 100]))
        print(f"| {kind} | {len(seconds)} | {cells} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
