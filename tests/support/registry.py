"""A package registry on loopback, and small packages to put in it."""

import contextlib
import io
import shlex
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.backends import run

HTML = {"content-type": "text/html"}


@contextlib.contextmanager
def registry(pages):
    """Serve these (status, headers, body) by path, and note each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            server.headers.append({name.lower(): value for name, value in self.headers.items()})
            page = pages.get(self.path, (404, {}, b""))
            status, headers, body = page() if callable(page) else page
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.headers = [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def publish(pages, name, version, files, tag="py3-none-any"):
    """Add a wheel to the Python index at /simple/."""
    info = f"{name}-{version}.dist-info"
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as wheel:
        for path, content in files.items():
            wheel.writestr(path, content)
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        )
        wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        wheel.writestr(f"{info}/RECORD", "")
    file = f"{name}-{version}-{tag}.whl"
    pages[f"/files/{file}"] = 200, {}, archive.getvalue()
    _, _, links = pages.get(f"/simple/{name}/", (200, HTML, b""))
    link = f'<a href="../../files/{file}">{file}</a>\n'.encode()
    pages[f"/simple/{name}/"] = 200, HTML, links + link


async def through(proxy, sandbox, script):
    """Return the output of a script that must succeed, and whose downloads go through the proxy."""
    exports = shlex.join(f"{name}={value}" for name, value in (await proxy.offer(sandbox)).items())
    with proxy:
        return await run(sandbox, f"export {exports}; set -e; {script}", timeout_s=280)
