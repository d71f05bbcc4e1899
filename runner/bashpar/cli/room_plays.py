"""What checking and calibrating rooms share: sandboxes without a server, and a progress bar."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from bashpar.judging.referees import Referees
from bashpar.sandbox.choose import choose_backend
from bashpar.sandbox.pool import Sandboxes
from bashpar.settings import load_settings


@asynccontextmanager
async def local_referees() -> AsyncIterator[Referees]:
    # With the data folder's own label, a server running there would reap these containers.
    sandboxes = Sandboxes(choose_backend(load_settings(), "room-check"))
    try:
        yield Referees(sandboxes)
    finally:
        await sandboxes.close()


@contextmanager
def progress_bar(doing: str, plays: int) -> Iterator[Callable[[], None]]:
    """Yield the function to call after each play."""
    console = Console(stderr=True)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        # Redirecting would send a report that is piped to a file to the terminal instead.
        redirect_stdout=Console().is_terminal,
    ) as bar:
        task = bar.add_task(doing, total=plays)
        yield lambda: bar.advance(task)
