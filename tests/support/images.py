"""The images that tests run on. `python -m tests.support.images` builds them all, side by side."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import docker

from bashpar.sandbox import images
from bashpar.settings import Settings


def debian_image():
    with closing(docker.from_env()) as client:
        return images.debian(client, Settings().base_image)


def image_on_debian(context):
    """Build these files on plain Debian, unless the engine has that image, and return its id."""
    with closing(docker.from_env()) as client:
        return images.build_on(client, debian_image(), context)


def database_image():
    folder = Path(__file__).parent / "databases"
    return image_on_debian({path.name: path.read_bytes() for path in folder.iterdir()})


def sandbox_image():
    with closing(docker.from_env()) as client:
        return images.build(client, Settings().base_image)


if __name__ == "__main__":
    with ThreadPoolExecutor() as threads:
        for building in [threads.submit(build) for build in (sandbox_image, database_image)]:
            building.result()
