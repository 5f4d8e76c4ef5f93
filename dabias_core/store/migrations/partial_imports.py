"""Format 3: a result records whether its dataset was the sample of an unfinished import."""

import json
from contextlib import suppress
from pathlib import Path

from dabias_core.store.files import rewrite_file


def record_partial_imports(home: Path) -> None:
    """Add `partial_import` to each result whose dataset's manifest has pending photos."""
    for result_path in home.glob("runs/*/result.json"):
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):  # readers report these
            task = json.loads(result_path.with_name("request.json").read_bytes())["task"]
            manifest_path = home / "datasets" / task["fingerprint"] / "intake.json"
            manifest = json.loads(manifest_path.read_bytes())
            if manifest["pending"]:
                imported = sum(domain["samples"] for domain in manifest["domains"].values())
                counts = {"imported": imported, "total": imported + manifest["pending"]}
                result = json.loads(result_path.read_bytes()) | {"partial_import": counts}
                rewrite_file(result_path, json.dumps(result).encode())
