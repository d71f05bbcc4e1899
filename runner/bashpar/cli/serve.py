"""`bashpar serve`"""

import gc
import logging
import sys
from concurrent.futures import Future
from typing import Annotated

import typer
import uvloop

from bashpar.logs import log_as_json
from bashpar.sandbox.time_slices import wake_promptly
from bashpar.server import Server
from bashpar.service import Service
from bashpar.serving.allocator import limit_freed_memory
from bashpar.settings import load_settings

logger = logging.getLogger(__name__)


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8470,
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
) -> None:
    """Serve the API, MCP and the site. Live runs wait in their containers for a restart."""
    limit_freed_memory()
    log_as_json()
    settings = load_settings()
    server = Server(settings, host, port, duties=True)
    # Both shorten the longest stalls of a call: a full collection, and a wait for another thread.
    gc.freeze()
    sys.setswitchinterval(0.0002)
    wake_promptly()
    ready: Future[Service] = Future()
    ready.add_done_callback(lambda _: logger.info("serving %s at %s", settings.home, server.url))
    uvloop.run(server.serve(ready))
