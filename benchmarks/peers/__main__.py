"""Run the selected comparisons in a temporary store, and print one Markdown table."""

import os
import sys
import tempfile
import warnings
from importlib import import_module

PARTS = ("kernels", "projections", "training", "jacobians", "photos")

with tempfile.TemporaryDirectory() as store_directory, warnings.catch_warnings(action="ignore"):
    os.environ["DABIAS_HOME"] = store_directory
    print("| Work | Seconds | Peer | Its seconds | Ratio | Quality, ours and its |")
    print("|---|---|---|---|---|---|")
    for part in sys.argv[1:] or PARTS:
        import_module(f"benchmarks.peers.{part}").main()
