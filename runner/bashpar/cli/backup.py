"""`bashpar backup` and `bashpar restore`. Both work on the data folder, on the server's machine."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from bashpar import backup as backups
from bashpar.cli.output import say
from bashpar.settings import load_settings

Images = Annotated[bool, typer.Option(help="Include the pinned Docker images.")]


def backup(
    file: Annotated[Path, typer.Argument(help="A new zip file.")], images: Images = True
) -> None:
    """Save the database, keys, season secrets, blobs, settings files and images in one file.

    The server may keep running. Whoever reads the file can sign as this installation.
    """
    settings = load_settings()
    asyncio.run(
        backups.back_up(settings, file, images=images, report=lambda text: say(text, error=True))
    )
    say(f"Saved {settings.home} in {file}")


def restore(file: Annotated[Path, typer.Argument(help="A backup.")], images: Images = True) -> None:
    """Restore a backup into an unused installation, on SQLite or PostgreSQL."""
    settings = load_settings()
    asyncio.run(backups.restore(settings, file, images=images))
    say(f"Restored {file} into {settings.home}")
