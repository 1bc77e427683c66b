"""Builds the records that quality.py scores from local copies of the public sets."""

import tomllib
from pathlib import Path
from typing import Any

Record = dict[str, Any]

SELECTION = tomllib.loads(Path(__file__).with_name("selection.toml").read_text("utf-8"))
