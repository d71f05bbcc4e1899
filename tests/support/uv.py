"""Finds uv, which the make targets keep in .tools and off the path."""

import shutil
from pathlib import Path


def uv():
    return shutil.which("uv") or max(Path(__file__).parents[2].glob(".tools/uv-*/bin/uv"))
