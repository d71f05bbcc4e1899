import pytest

from bashpar.errors import InvalidError
from bashpar.formats.harbor.engine import RoomFailedError
from bashpar.sandbox.backend import SandboxWreckedError
from tests.support.backends import run
from tests.support.harbor import attempt, new_task, unproven


async def test_root_can_write_anywhere_but_cant_reach_the_wrapper(engine, pin, room):
    for denied in (
        ": </proc/1/mem",
        "readlink /proc/1/fd/1",
        "touch /.bashpar/lib/x",
        "mv /.bashpar /other",
        "mknod /disk b 254 0",
        "fallocate -l 1M /large",
        "ls /tests",
        "ls /solution",
    ):
        assert (await room.bash(denied, timeout_s=60)).exit_code != 0, denied
    await run(room, "kill -KILL 1; for f in /usr/lib/python3*/*.py; do echo 'exit(9)' >$f; done")
    await run(room, "echo /nothing.so >/etc/ld.so.preload; echo 42 >answer")
    await room.listen(7000, None)
    assert (await engine.grade(pin, await engine.snapshot(pin, room))).passed


async def test_a_task_has_its_user_folder_variables_entrypoint_and_health_check(engine):
    task = new_task(
        dockerfile='ENV A=image B=image\nENTRYPOINT ["/start"]\nCOPY start /',
        environment={"start": '#!/bin/sh\n(sleep 0.2; id -u >/ready) &\nexec "$@"'},
        toml="[agent]\nuser = 'agent'\n[environment]\nworkdir = '/work'\nenv = {B = 'task'}\n"
        "healthcheck = {command = 'test -s /ready', retries = 60}",
    )
    with await engine.open(await unproven(engine, task)) as room:
        said = await run(room, "echo $(id -un) $PWD $HOME $A $B $(</ready) $OPENSSL_CONF")
        assert said == "agent /work /tmp image task 0\n"
        assert "Permission denied" in (await room.write_file("/etc/passwd", b"")).text
        await room.write_file("note", b"x")
        assert await run(room, "stat -c %U note") == "agent\n"


COMPOSE = """
services:
  main:
    build: {context: "${CONTEXT_DIR}"}
    image: ${MAIN_IMAGE_NAME}
    command: sh -c 'echo $$A >/tmp/ready; sleep 1000'
    user: agent
    working_dir: /work
    environment: [A=service, B=service, "C=${HOME}", "D=${HOME:-default}"]
    healthcheck: {test: [CMD, test, -s, /tmp/ready], interval: 1m30s}
    deploy: {resources: {limits: {cpus: "${CPUS}", memory: 300M}}}
    network_mode: none
    ports: ["80:80"]
"""


async def test_a_compose_file_with_one_service_adjusts_the_container(engine):
    task = new_task(environment={"docker-compose.yaml": COMPOSE}, toml="environment.env.B = 'task'")
    pin = await unproven(engine, task)
    assert (pin.room.limits.memory_mb, pin.room_has_packages) == (300, False)
    with await engine.open(pin) as room:
        said = await run(room, "echo $(id -un) $PWD $(</tmp/ready) $B [$C] $D")
        assert said == "agent /work service task [] default\n"


async def test_another_user_keeps_setuid_programs_but_cant_reserve_disk(engine):
    task = new_task(dockerfile="RUN install -m 4755 /usr/bin/env /as-root\nUSER agent")
    with await engine.open(await unproven(engine, task)) as room:
        assert await run(room, "/as-root id -u") == "0\n"
        for start in "", "/as-root":
            reserve = f"touch /var/tmp/x; {start} fallocate --keep-size -l 1M /var/tmp/x"
            assert "support" in (await room.bash(reserve, timeout_s=60)).text
        assert "not permitted" in (await room.bash("unshare --user true", timeout_s=60)).text
        await run(room, "python3 -c 'import asyncio; asyncio.run(asyncio.to_thread(print))'")


MUSL = """
ARG BASHPAR_DEBIAN
FROM ${BASHPAR_DEBIAN} AS tools
RUN apt-get update && apt-get install -y --no-install-recommends musl-tools busybox-static
COPY answer.c /
RUN mkdir -p /new/bin /new/lib /new/app && cp -L /lib/ld-musl-* /new/lib/ \\
    && musl-gcc -o /new/bin/answer /answer.c && cp /bin/busybox /new/bin/ \\
    && chroot /new /bin/busybox --install -s /bin
FROM scratch
COPY --from=tools /new /
WORKDIR /app
"""


@pytest.mark.slow
async def test_an_image_of_musl_and_busybox_plays(engine):
    source = '#include <stdio.h>\nint main() { puts("42"); }'
    pin = await unproven(engine, new_task(start=MUSL, environment={"answer.c": source}))
    assert not (await attempt(engine, pin, "/lib/ld-musl-* --list /bin/answer | grep musl")).passed
    assert (await attempt(engine, pin, "answer >answer")).passed


async def test_an_image_needs_no_python_bash_or_c_library(engine):
    start = "FROM scratch\nCOPY Dockerfile /app/\nWORKDIR /app\n"
    pin = await unproven(engine, new_task(start=start))
    assert (await attempt(engine, pin, "echo 42 >answer")).passed


async def test_a_root_agent_that_ruins_its_container_is_wrecked(room):
    await room.bash("rm /lib/*/libc.so.6", timeout_s=60)
    with pytest.raises(SandboxWreckedError):
        await room.bash("true", timeout_s=60)


@pytest.mark.parametrize(
    "write",
    [
        "for n in {1..99}; do head -c 10M /dev/zero >$RANDOM.$n; sleep 0.05; done",
        pytest.param(
            "for n in {1..99}; do exec {f}>x; rm x; head -c 10M /dev/zero >&$f; sleep 0.05; done",
            marks=pytest.mark.slow,
        ),
    ],
)
async def test_a_room_cant_fill_the_disk(engine, write):
    pin = await unproven(engine, new_task(toml="[environment]\nstorage_mb = 20"))
    with await engine.open(pin) as room:
        assert "more than its limit of 20 MB" in (await room.bash(write, timeout_s=200)).text
        if "rm x" not in write:
            with pytest.raises(SandboxWreckedError):
                await room.bash(write, timeout_s=200)


@pytest.mark.slow
async def test_a_failed_build_or_health_check_names_its_cause(engine):
    with pytest.raises(InvalidError, match=r"(?s)didn't build.*no such tool"):
        await unproven(engine, new_task(dockerfile="RUN echo no such tool; false"))
    slow = new_task(dockerfile="RUN sleep 20", toml="[environment]\nbuild_timeout_sec = 2")
    with pytest.raises(InvalidError, match="more than 2 s"):
        await unproven(engine, slow)
    sick = new_task(toml="[environment.healthcheck]\ncommand = 'echo ill; false'\nretries = 1")
    with pytest.raises(RoomFailedError, match=r"riddle: .*health check never passed: ill"):
        await engine.open(await unproven(engine, sick))
