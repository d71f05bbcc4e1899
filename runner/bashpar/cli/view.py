"""`bashpar view`"""

import tempfile
import threading
import webbrowser
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, urlencode

import typer

from bashpar.cli.connection import (
    as_operator,
    connect,
    has_login,
    has_server,
    local_server,
    public_url,
)
from bashpar.cli.output import say
from bashpar.client import Client
from bashpar.client.client import api_path
from bashpar.errors import NotFoundError
from bashpar.rules.eval_report import EvalReport

_PAGES = {"evals": (), "runs": ("summary",)}
"""By the first part of a page's path, the rest of the API's path to the same thing."""


def view(
    target: Annotated[
        str | None, typer.Argument(metavar="[EVAL|RUN|BUNDLE]", help="By default, your evals.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open it, besides printing its address.")] = True,
) -> None:
    """Open an eval, a run or a bundle in the browser, already signed in."""
    if target and (target.endswith(".zip") or Path(target).is_file()):
        _open(_bundle_page(Path(target)).as_uri(), browser=browser)
        return
    with ExitStack() as stack:
        served, client = has_server(), stack.enter_context(connect())
        path = _page_of(client, target)
        if path is None and has_login():
            # An eval on a folder is kept here, whichever server its owner has joined.
            served, client = local_server() is not None, stack.enter_context(as_operator())
            path = _page_of(client, target)
        if path is None:
            raise NotFoundError(f"there is no eval, run or file named {(target or '')[:60]!r}")
        sign_in = client.post(api_path("me", "site-link"), None, dict[str, str])["path"]
        url = public_url(client) if served else client.url
        _open(f"{url}{sign_in}?{urlencode({'back': path})}", browser=browser)
        if not served:
            say("No server was running, so this command serves the site until Ctrl-C.", error=True)
            with suppress(KeyboardInterrupt):
                threading.Event().wait()


def save_eval(report: EvalReport, path: Path, origin: str) -> None:
    from bashpar.web.standalone import as_html, eval_file

    path.write_bytes(as_html(eval_file(report), origin))
    say(f"Saved the report as {path}.", error=True)


def _page_of(client: Client, target: str | None) -> str | None:
    if target is None:
        return "/evals"
    for kind, rest in _PAGES.items():
        with suppress(NotFoundError):
            client.get(api_path(kind, target, *rest), dict)
            return f"/{kind}/{quote(target)}"
    return None


def _bundle_page(bundle: Path) -> Path:
    from bashpar.web.standalone import as_html, bundle_file

    with bundle.open("rb") as file:
        html = as_html(bundle_file(file))
    with tempfile.NamedTemporaryFile(prefix="bashpar-", suffix=".html", delete=False) as page:
        page.write(html)
    return Path(page.name)


def _open(address: str, *, browser: bool) -> None:
    print(address, flush=True)
    if browser and not webbrowser.open(address):
        say("No browser could be started; open that address in one.", error=True)
