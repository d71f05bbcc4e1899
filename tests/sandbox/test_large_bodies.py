"""A large body may travel ahead of its request, and neither end holds one for long."""

import asyncio
import random

from tests.support.backends import cut, eventually, only_on, run

FIRST, SECOND = (random.Random(seed).randbytes(700_000) for seed in (1, 2))


def bytes_sent(sandbox, monkeypatch):
    sizes, conversation = [], sandbox.link._conversation
    send = conversation.send

    def count(head, body=b""):
        sizes.append(len(body))
        send(head, body)

    monkeypatch.setattr(conversation, "send", count)
    return sizes


async def content_of(sandbox, path):
    return (await sandbox.read_file(path)).output


async def wrapper_mb(sandbox):
    """A shell's parent is the wrapper."""
    return int(await run(sandbox, "awk '/^RssAnon/ { print $2 }' /proc/$PPID/status")) >> 10


async def test_a_staged_body_is_sent_once_and_written_only_on_request(sandbox, monkeypatch):
    sizes = bytes_sent(sandbox, monkeypatch)
    with sandbox.link.staging(FIRST):
        assert sum(sizes) == len(FIRST)
        assert await run(sandbox, "ls") == ""
        await sandbox.write_file("first", FIRST, key=1)
    assert sizes.count(len(FIRST)) == 1
    assert await content_of(sandbox, "first") == FIRST


async def test_a_second_body_travels_with_its_own_request(sandbox):
    with sandbox.link.staging(FIRST), sandbox.link.staging(SECOND):
        await sandbox.write_file("second", SECOND)
        await sandbox.write_file("first", FIRST)
        await sandbox.write_file("again", FIRST)
    contents = [await content_of(sandbox, path) for path in ("first", "second", "again")]
    assert contents == [FIRST, SECOND, FIRST]


async def test_a_body_whose_request_never_comes_is_let_go(sandbox):
    before = await wrapper_mb(sandbox)
    with sandbox.link.staging(bytes(40 << 20)):
        assert await wrapper_mb(sandbox) > before + 30
    assert await wrapper_mb(sandbox) < before + 20


async def test_nothing_is_staged_for_a_wrapper_of_an_earlier_release(sandbox, monkeypatch):
    monkeypatch.setattr(sandbox.link, "_can_stage", False)
    sizes = bytes_sent(sandbox, monkeypatch)
    with sandbox.link.staging(FIRST):
        assert not sizes
        await sandbox.write_file("first", FIRST)
    assert await content_of(sandbox, "first") == FIRST


@only_on("docker", "kubernetes")
async def test_a_staged_body_outlives_the_stream(sandbox):
    for number, pause_s in enumerate([0, 0.001, 0.05]):
        with sandbox.link.staging(content := FIRST[number:]):
            await asyncio.sleep(pause_s)
            cut(sandbox)
            await sandbox.write_file("data", content)
        assert await content_of(sandbox, "data") == content


async def test_a_large_reply_is_confirmed_though_no_request_follows(sandbox, monkeypatch):
    async def messages_sent():
        return len(sizes)

    await sandbox.write_file("first", FIRST)
    sandbox.link._watchdog.cancel()
    sizes = bytes_sent(sandbox, monkeypatch)
    assert await content_of(sandbox, "first") == FIRST
    await eventually(messages_sent, 2)


async def test_a_quiet_command_does_not_keep_a_wide_pipe(sandbox):
    """The kernel limits the total for each user, across containers."""
    size = "import fcntl; print(fcntl.fcntl(1, fcntl.F_GETPIPE_SZ))"
    assert int(await run(sandbox, f"sleep 0.5; python3 -c '{size}'")) <= 1 << 16
