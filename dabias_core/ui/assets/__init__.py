"""The scripts, styles and images that pages send to the browser."""

from pathlib import Path

ASSETS = Path(__file__).parent


def read_asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")
