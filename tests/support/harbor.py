"""Harbor tasks that need no registry, and an engine to play them on."""

import functools
import importlib.util
import io
import tarfile
from pathlib import Path

from bashpar.formats.harbor.building import build
from bashpar.formats.harbor.task import Task, under
from bashpar.kit import Node
from tests.support.images import sandbox_image

EXAMPLES = Path(__file__).parents[2] / "examples/harbor"
REWARD = "/logs/verifier/reward.txt"
CHECK_ANSWER = f"[[ $(</app/answer) == 42 ]] && echo 1 >{REWARD} || echo 0 >{REWARD}"
_PYTEST_MODULES = ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py")
_base_image = functools.cache(sandbox_image)


def files(texts):
    return {
        path: Node("file", 0o755, text if isinstance(text, bytes) else text.encode())
        for path, text in texts.items()
    }


def new_task(test=CHECK_ANSWER, solve="echo 42 >answer", toml="", dockerfile="", **more):
    """A task on the base image, which has Python. `more` adds to `environment` and `tests`."""
    start = more.get("start", f"FROM {_base_image()}\nWORKDIR /app\n")
    return Task(
        "riddle",
        "Write the answer.",
        toml,
        files({"Dockerfile": start + dockerfile, **more.get("environment", {})}),
        files({"test.sh": f"#!/bin/bash\n{test}\n", **more.get("tests", {})}),
        files({"solve.sh": f"#!/bin/bash\n{solve}\n"} if solve else {}),
    )


def pytest_task():
    """Installs its test tools as public tasks do. Its `pip` unpacks this machine's pytest and a
    `uv` that runs it, from the project's own environment if there is one.
    """
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name in _PYTEST_MODULES:
            origin = Path(importlib.util.find_spec(name).origin)
            for path in sorted(origin.parent.rglob("*.py")) if origin.stem != name else [origin]:
                top = origin.parent.parent if origin.stem != name else origin.parent
                member = tarfile.TarInfo(path.relative_to(top).as_posix())
                member.size = path.stat().st_size
                tar.addfile(member, io.BytesIO(path.read_bytes()))
    site = "$(python3 -c 'import site; print(site.getsitepackages()[0])')"
    pip = f"""#!/bin/sh
        mkdir -p {site}/$2.dist-info; echo installing $2
        case $2 in pytest*) cp -a /opt/index/* {site}; cp /opt/uv /usr/local/bin/uv;;
        *) echo 'ANSWER = 42' >{site}/deep_thought.py;; esac"""
    uv = """#!/bin/sh
        shift; [ -f pyproject.toml ] && [ -d .venv ] && exec .venv/bin/"$@"
        exec python3 -m "$@" """
    test = "import sys\nsys.path.append('/app')\ndef test_it():\n    import answer\n"
    return new_task(
        test="pip install pytest-9\nuv run pytest /tests/test_outputs.py\n"
        f"[ $? = 0 ] && echo 1 >{REWARD} || echo 0 >{REWARD}",
        solve="echo 'VALUE = 42' >answer.py",
        dockerfile="ADD index.tar /opt/index\nCOPY uv /opt/\nCOPY pip /usr/local/bin/\n"
        "COPY METADATA /opt/index/pluggy-1.dist-info/\nRUN python3 -m compileall -q /opt/index",
        environment={
            "index.tar": archive.getvalue(),
            "pip": pip,
            "uv": uv,
            "METADATA": "Version: 1",
        },
        tests={"test_outputs.py": test + "    assert answer.VALUE == 42\n"},
    )


async def unproven(engine, task):
    return await build(task, engine.backend, engine.blobs)


async def attempt(engine, pin, command):
    """Run a command in a fresh room, and grade what it leaves."""
    with await engine.open(pin) as room:
        result = await room.bash(command, timeout_s=120)
        assert result.exit_code == 0, result
        snapshot = await engine.snapshot(pin, room)
    return await engine.grade(pin, snapshot)


def write_task(folder, task):
    """Lay a task out as Harbor has it."""
    texts = files({"instruction.md": task.instruction, "task.toml": task.toml})
    for part in "environment", "tests", "solution":
        texts |= under(part, getattr(task, part))
    for path, node in texts.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(node.content)
        (folder / path).chmod(node.mode)
    return folder
