"""The work that every contender is timed on. Each returns its samples, in seconds."""

import asyncio
import random
import string
import time
from contextlib import AsyncExitStack

ECHO = "echo hi"
_PAUSE_S = 0.02


class Box:
    """One sandbox of one contender."""

    async def bash(self, command):
        raise NotImplementedError

    async def write(self, path, text):
        raise NotImplementedError

    async def read(self, path):
        raise NotImplementedError

    def as_file(self, text):
        """Return the text as `put` takes it and `get` gives it. They are for large files."""
        return text

    async def put(self, path, content):
        await self.write(path, content)

    async def get(self, path):
        return await self.read(path)

    async def count_calls(self, deadline):
        count = 0
        while time.perf_counter() < deadline:
            check((await self.bash(ECHO)).strip() == "hi")
            count += 1
        return count


def check(holds):
    if not holds:
        raise RuntimeError("a contender gave a wrong result")


async def _timed(work):
    began = time.perf_counter()
    result = await work
    return time.perf_counter() - began, result


async def _echoes(box, count, pause_s):
    samples = []
    for _ in range(count):
        if pause_s:
            await asyncio.sleep(pause_s)
        seconds, output = await _timed(box.bash(ECHO))
        check(output.strip() == "hi")
        samples.append(seconds)
    return samples


async def first_result(open_box):
    began = time.perf_counter()
    async with open_box() as box:
        await _echoes(box, 1, 0)
        return [time.perf_counter() - began]


async def calls(open_box, count, paced):
    """Yield samples a few at a time from one sandbox, so that contenders can take short turns."""
    async with open_box() as box:
        await _echoes(box, 3, 0)
        # Whatever opening a sandbox set going is not this workload's to pay for.
        await asyncio.sleep(1)
        yield []
        while True:
            yield await _echoes(box, count, _PAUSE_S if paced else 0)


async def throughput(open_box, boxes, seconds):
    """The one sample is the time for each call, with all the sandboxes calling at once."""
    async with AsyncExitStack() as stack:
        opened = [await stack.enter_async_context(open_box()) for _ in range(boxes)]
        await asyncio.sleep(1)
        began = time.perf_counter()
        counts = await asyncio.gather(*(box.count_calls(began + seconds) for box in opened))
        return [(time.perf_counter() - began) / sum(counts)]


def _text(size):
    block = "".join(random.choices(string.ascii_letters + string.digits + ' "\n', k=size // 100))
    return (block * 100)[:-1] + "."


async def large_file(open_box, size, count):
    async with open_box() as box:
        await asyncio.sleep(1)
        samples = []
        while True:
            yield samples
            samples = []
            for content in (box.as_file(_text(size)) for _ in range(count)):
                wrote, _ = await _timed(box.put("/tmp/large", content))
                read, back = await _timed(box.get("/tmp/large"))
                check(back == content)
                samples.append(wrote + read)


async def large_output(open_box, size, count):
    async with open_box() as box:
        await box.write("/tmp/large", text := _text(size))
        await asyncio.sleep(1)
        samples = []
        while True:
            yield samples
            samples = []
            for _ in range(count):
                seconds, output = await _timed(box.bash("cat /tmp/large"))
                check(output.strip() == text.strip())
                samples.append(seconds)


async def course_commands(open_box, rooms):
    """A peer's part in a course: a sandbox for each room, its files, and the solver's commands."""
    began = time.perf_counter()
    for room in rooms:
        async with open_box() as box:
            await box.write("/tmp/room.b64", room["archive"])
            await box.bash(f"cd /work; base64 -d /tmp/room.b64 | tar xz\n{room['setup']}")
            for command in room["commands"]:
                check((await box.bash(f"cd /work; {command}")).rstrip().endswith("}"))
    return [time.perf_counter() - began]
