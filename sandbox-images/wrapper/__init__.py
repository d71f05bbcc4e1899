"""PID 1 of every sandbox. The manager sends these sources over stdin when the container starts.

It uses the standard library alone, and avoids the parts of it that are slow to import (asyncio,
dataclasses, typing). It has one thread, and needs no new process to answer the manager.
"""
