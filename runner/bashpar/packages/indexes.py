"""A project's page on a Python index, in HTML (PEP 503) or JSON (PEP 691)."""

import html
import json
import re
from collections.abc import Collection
from urllib.parse import unquote

import httpx2

from bashpar.packages.replies import Reply

PAGE_BYTES = 32 << 20
_LINK = re.compile(r"""<a\s[^<>]*?href=["']([^"']*)["'][^<]*</a>""")
_METADATA_ATTRIBUTE = re.compile(r"""\sdata-(?:core|dist-info)-metadata(?:=("|').*?\1)?""")
_METADATA_KEYS = ("core-metadata", "dist-info-metadata", "data-dist-info-metadata")
_DISTRIBUTIONS = (".whl", ".tar.gz", ".zip", ".tar.bz2")


def is_project_page(url: httpx2.URL, reply: Reply) -> bool:
    kind = reply.headers.get("content-type", "")
    return (
        reply.status == 200
        and url.path.endswith("/")
        and "content-encoding" not in reply.headers
        and kind.startswith(("text/html", "application/vnd.pypi.simple"))
    )


def links(page: bytes) -> list[str]:
    return [html.unescape(link) for link in _LINK.findall(page.decode(errors="replace"))]


def key(url: httpx2.URL) -> str:
    """Clients differ in what they escape, as in npm's `@scope%2fname` and apt's `%2b`."""
    query = f"?{url.query.decode()}" if url.query else ""
    return f"{url.scheme}://{url.netloc.decode()}{url.path}{query}"


def narrow(page: bytes, content_type: str, url: httpx2.URL, keys: Collection[str]) -> bytes:
    """Leave on the page only the files that were recorded, which have these keys.

    uv looks ahead at versions that depend on its timing. Shown no others, it can't ask at replay
    for one that it happened to skip, and any installer settles on versions that are there.
    """
    # A page may have thousands of links, and resolving each would take longer than the install.
    names = {_file_name(each).removesuffix(".metadata") for each in keys}

    def recorded(link: str) -> tuple[bool, bool]:
        """Return whether to keep the file, and whether its metadata can be had apart from it."""
        link = link.partition("#")[0]
        if not link.endswith(_DISTRIBUTIONS):
            return True, False
        if _file_name(link) not in names:
            return False, False
        metadata = key(url.join(f"{link}.metadata")) in keys
        return metadata or key(url.join(link)) in keys, metadata

    def narrow_link(found: re.Match[str]) -> str:
        keep, metadata = recorded(html.unescape(found[1]))
        return found[0] if metadata else _METADATA_ATTRIBUTE.sub("", found[0]) if keep else ""

    try:
        if "json" not in content_type:
            return _LINK.sub(narrow_link, page.decode()).encode()
        project, files = json.loads(page), []
        for file in project["files"]:
            keep, metadata = recorded(file["url"])
            if keep:
                files.append({k: v for k, v in file.items() if metadata or k not in _METADATA_KEYS})
        return json.dumps(project | {"files": files}).encode()
    except (ValueError, LookupError, TypeError, AttributeError, httpx2.InvalidURL):
        # Then it is no project's page, and is replayed as it came.
        return page


def _file_name(link: str) -> str:
    return unquote(link).rpartition("/")[2]
