"""`bashpar prices`"""

from pathlib import Path
from typing import Annotated

import httpx2
import typer

from bashpar.agents.gateway.prices import install_prices
from bashpar.cli.options import AsJson
from bashpar.cli.output import print_result
from bashpar.errors import UnavailableError
from bashpar.files import read_text
from bashpar.home import home_folder

MODELS_DEV = "https://models.dev/api.json"


def prices(
    source: Annotated[
        str, typer.Argument(help="A file or URL in models.dev's format.")
    ] = MODELS_DEV,
    as_json: AsJson = False,
) -> None:
    """Replace the data folder's list prices. Run it where the server runs."""
    is_url = source.startswith(("http://", "https://"))
    text = _download(source) if is_url else read_text(Path(source))
    priced = install_prices(home_folder(), text, origin=source)
    text = f"Priced {priced} models. Runs that start from now on use these prices."
    print_result({"models": priced}, text, as_json)


def _download(url: str) -> str:
    try:
        return httpx2.get(url, follow_redirects=True, timeout=60).raise_for_status().text
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise UnavailableError(f"can't fetch {url}: {error}; save it, and give the file") from None
