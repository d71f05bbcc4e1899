"""Turns a page's values into HTML, in which users' text stays text."""

from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.resources import files
from inspect import getfile, getmembers, isfunction
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bashpar.formats.registry import FORMATS
from bashpar.rules.access import Viewer, has_power
from bashpar.tables import printable
from bashpar.web import formats
from bashpar.web.colours import coloured
from bashpar.web.marks import MEANINGS
from bashpar.wording import counted

ASSETS = {"site.css": "text/css", "follow.js": "text/javascript", "icon.svg": "image/svg+xml"}


@dataclass(frozen=True)
class Visit:
    viewer: Viewer | None
    address: str
    """The path and query, to come back to after signing in."""
    origin: str
    """This server's address, as the visitor reached it."""


class Page:
    def __init__(self, template: str, **values: Any) -> None:
        self.template, self.values = template, values


def render(page: Page, visit: Visit) -> bytes:
    template = _environment().get_template(page.template)
    overseer, admin = has_power(visit.viewer, "oversee"), has_power(visit.viewer, "administer")
    values = {"season": None, **page.values}
    return template.render(values, visit=visit, overseer=overseer, admin=admin).encode()


def link(*segments: object, **query: object) -> str:
    """Build a path in which a name stays one segment. A blank query value is left out."""
    path = "/" + "/".join(quote(str(segment), safe="") for segment in segments)
    given = {key: value for key, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path


@cache
def asset(name: str) -> bytes:
    return files("bashpar.web").joinpath("static", name).read_bytes()


@cache
def _asset_link(name: str) -> str:
    """The address changes with the content, so a browser may keep it for good."""
    return link("static", name, v=sha256(asset(name)).hexdigest()[:8])


def _shown(value: object) -> object:
    """Spell out terminal escapes, and the marks that would reorder the text around them."""
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return printable(str(value), multiline=True) if is_text else value


@cache
def _format_parts(format: str) -> dict[str, object]:
    """Return what pages say of a format: its own parts, and the defaults for the rest."""
    templates = [_environment().get_template("format_parts.html")]
    if (own := Path(getfile(FORMATS[format])).with_name("page_parts.html")).exists():
        templates.append(_environment().from_string(own.read_text("utf-8")))
    return {name: part for each in templates for name, part in vars(each.module).items()}


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("bashpar.web"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= dict(getmembers(formats, isfunction), coloured=coloured, counted=counted)
    environment.globals |= {"link": link, "asset": _asset_link, "meanings": MEANINGS}
    environment.globals["format_parts"] = _format_parts
    environment.globals["parts"] = environment.get_template("parts.html").module
    return environment
