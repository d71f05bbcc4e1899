"""An installation's settings. Each is read from the environment variable BASHPAR_<NAME>."""

from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from bashpar.errors import InvalidError
from bashpar.home import home_folder


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BASHPAR_", env_ignore_empty=True)

    home: Path = Field(default_factory=home_folder)
    sandbox: Literal["auto", "docker", "bubblewrap", "kubernetes"] = "auto"
    base_image: str | None = None
    """The Debian image that the sandbox image is built on."""
    keep_images: bool = True
    """Copy each season's pinned images into the data folder."""
    database_url: str | None = None
    """PostgreSQL, in place of the SQLite file in the data folder."""
    blob_url: str | None = None
    """s3://bucket/prefix, in place of the data folder, for snapshots and large payloads."""
    spares: int = Field(2, ge=0)
    """Unused containers kept ready for each image."""
    max_live_runs: int = Field(256, ge=1)
    """For this manager. Past it, opening a run gets 429."""
    max_runs_per_entrant: int = Field(32, ge=1)
    """Live at one time."""
    entrant_disk_mb: float = Field(5000, gt=0, lt=1e12)
    """For each entrant's practice runs and agents."""
    advertise_url: str | None = None
    """Where the other managers of this database reach this one."""
    contact: str = ""
    """How a visitor asks for an invite. The site's page on entering shows it."""
    client_source: str = ""
    """What follows `pip install` on that page, such as git+URL."""
    lease_s: float = Field(15.0, gt=0)
    """A manager that is silent for this long loses its runs to another."""


def load_settings() -> Settings:
    try:
        return Settings(home=home_folder())
    except ValidationError as error:
        lines = [f"BASHPAR_{str(each['loc'][0]).upper()}: {each['msg']}" for each in error.errors()]
        raise InvalidError("\n".join(lines)) from None
