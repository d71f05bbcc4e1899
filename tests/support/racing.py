"""Sending requests at the same moment."""

import threading
from concurrent.futures import ThreadPoolExecutor

from bashpar.errors import BashparError


def at_once(count, open_run):
    """Return the runs that opened, and the refusals' words."""
    gate = threading.Barrier(count)

    def attempt(_):
        gate.wait()
        try:
            return open_run()
        except BashparError as error:
            return str(error)

    with ThreadPoolExecutor(count) as threads:
        found = list(threads.map(attempt, range(count)))
    refusals = [each for each in found if isinstance(each, str)]
    return [each for each in found if not isinstance(each, str)], refusals
