"""User-supplied names are escaped in the terminal, and parsed on the command line."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.harness import ROOT
from dabias_core import api
from dabias_core.formatting import split_names
from tests.helpers import make_blobs


def import_domains(*names):
    rng = np.random.default_rng(0)
    api.add("named", {name: make_blobs(rng, 40) for name in names})


def test_escape_codes_in_names_do_not_reach_the_terminal(run_cli):
    import_domains("a", target := "b\x1b]0;title\x07\x9b2J")
    api.run("named", "a", target, "raw")
    for command in ("runs", "datasets", "run named --source a --target c --method raw"):
        _, output, errors = run_cli(command)
        assert not {"\x1b", "\x07", "\x9b"} & set(output + errors)
    assert "b\\x1b]0;title" in errors


def test_ascii_locale_escapes_accented_names(store):
    import_domains("zürich", "genève")
    variables = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "COLUMNS": "300"}
    process = subprocess.run(
        [sys.executable, "-m", "dabias_core", "datasets"],
        cwd=ROOT, env=os.environ | variables, capture_output=True, check=True,
    )  # fmt: skip
    assert b"z\\xfcrich, gen\\xe8ve" in process.stdout


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["a, b", "c"], ["a", "b", "c"]),
        (['"Paris, TX", Lyon'], ["Paris, TX", "Lyon"]),
        (["known, name", 'size 5"'], ["known, name", 'size 5"']),
    ],
)
def test_lists_of_names_are_split_at_unquoted_commas(values, expected):
    assert split_names(values, ["known, name"]) == expected


def test_source_with_a_comma_can_be_listed_with_another(run_cli):
    import_domains("Paris, TX", "Lyon", "Nice")
    run_cli("""run named --source '"Paris, TX",Lyon' --target Nice --method raw""")
    assert json.loads(run_cli("runs --json")[1])[0]["sources"] == ["Paris, TX", "Lyon"]
