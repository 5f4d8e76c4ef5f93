"""Time each command on synthetic data of two sizes: in a new process, and in a warm one."""

import io
import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from contextlib import chdir, redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from dabias_core.cli.commands import app

SAMPLE_COUNTS = (5000, 50_000)  # half in each domain
TASK = "--source a --target b"
COMMANDS = {  # {run} is the latest run's id
    "`add`, JPEGs of 160 x 120, as pixels": "add photos photos.zip --encoder pixels",
    "`audit` of those": f"audit photos {TASK}",
    "`run` DRCN on those": f"run photos {TASK} --method drcn",
    "`add`, vectors of 384, from CSV": "add text table.csv",
    "`add`, the same from NPZ": "add rows table.npz",
    "`audit` of the vectors": f"audit rows {TASK}",
    "`run` Auto on them": f"run rows {TASK} --method auto",
    "`run` DaNN": f"run rows {TASK} --method dann-mmd",
    "`run` SCA": f"run rows {TASK} --method sca",
    "The same `run` again": f"run rows {TASK} --method sca",
    "`embed` a fifth of them, t-SNE": "embed {run} --with tsne --points {points} --out p.csv",
    "The same, UMAP": "embed {run} --with umap --points {points} --out p.csv",
    "`export`": "export {run} --out {out}",
    "`predict` for all": "predict {run} table.npz --out p.csv",
}


def write_inputs(sample_count: int) -> None:
    """Write `sample_count` samples to photos.zip, table.csv and table.npz."""
    rng = np.random.default_rng(0)
    with zipfile.ZipFile("photos.zip", "w") as archive:
        for index in range(sample_count):
            photo = Image.fromarray(rng.integers(0, 256, (6, 8, 3), np.uint8)).resize((160, 120))
            photo.save(buffer := io.BytesIO(), "JPEG")
            archive.writestr(f"{'ab'[index % 2]}/{index % 5}/{index}.jpg", buffer.getvalue())
    labels, domains = rng.integers(10, size=sample_count), np.repeat(["a", "b"], sample_count // 2)
    x = (
        rng.standard_normal((sample_count, 384), np.float32)
        + 3 * np.eye(384, dtype=np.float32)[labels]
    )
    x[sample_count // 2 :, :20] += 0.5
    pd.DataFrame(x).assign(label=labels, domain=domains).to_csv("table.csv", index=False)
    np.savez("table.npz", x=x, label=labels, domain=domains)


def time_in_subprocess(arguments: str) -> tuple[str, str]:
    """Run the command in a new process. Return "seconds | peak GB", and its standard output."""
    # The child reports VmHWM itself, because its ru_maxrss would start from this process's.
    script = (
        "import atexit, sys; from dabias_core.cli.commands import main; atexit.register(lambda: "
        "print(open('/proc/self/status').read().split('VmHWM:')[1], file=sys.stderr)); main()"
    )
    start_time, command = time.perf_counter(), [sys.executable, "-c", script, *arguments.split()]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    seconds, peak_gb = time.perf_counter() - start_time, int(process.stderr.split()[0]) / 1e6
    return f"{seconds:.2f} | {peak_gb:.2f}", process.stdout


def time_in_process(arguments: str) -> tuple[str, str]:
    """Run the command in this process. Return its seconds, and its standard output."""
    start_time = time.perf_counter()
    with redirect_stdout(io.StringIO()) as output:
        app(arguments.split(), standalone_mode=False)
    return f"{time.perf_counter() - start_time:.2f}", output.getvalue()


def time_commands(time_command: Callable[[str], tuple[str, str]], sample_count: int) -> list[str]:
    """Time `COMMANDS` in order in a new store, and return the measurements of each."""
    os.environ["DABIAS_HOME"] = str(Path(time_command.__name__).resolve())
    run_id, measurements = "", []
    for template in COMMANDS.values():
        arguments = template.format(
            run=run_id, points=sample_count // 5, out=f"{time_command.__name__}-out"
        )
        measurement, output = time_command(f"{arguments} --json")
        run_id = json.loads(output).get("run_id", run_id)
        measurements.append(measurement)
    return measurements


def main() -> None:
    columns = []
    for sample_count in SAMPLE_COUNTS:
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            write_inputs(sample_count)
            columns.append(time_commands(time_in_subprocess, sample_count))
            columns.append(time_commands(time_in_process, sample_count))
    headings = (
        f"{sample_count:,}: command, s | Peak GB | Python, s" for sample_count in SAMPLE_COUNTS
    )
    print(f"| Feature | {' | '.join(headings)} |\n{'|---' * 7}|")
    for name, *row in zip(COMMANDS, *columns, strict=True):
        print(f"| {name} | {' | '.join(row)} |")
    for arguments in ("--help", "methods"):
        print(f"| `{arguments}` | {time_in_subprocess(arguments)[0]} | | | | |")


if __name__ == "__main__":
    main()
