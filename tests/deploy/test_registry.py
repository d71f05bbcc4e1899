"""Pinned images in a real registry, which asks for tokens as the public ones do."""

import base64
import gzip
import io
import json
import secrets
import socket
import subprocess
import tarfile
import time
from contextlib import closing
from types import SimpleNamespace

import docker
import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding

from bashpar.errors import InvalidError
from bashpar.kit import Node
from bashpar.sandbox import image_archive, pins, registry_images
from bashpar.sandbox.backend import FalseStartError, Recipe, SandboxUnavailableError
from bashpar.sandbox.cluster_images import ClusterImages
from bashpar.sandbox.image_archive import digest_of
from bashpar.sandbox.registry import Registry
from bashpar.settings import Settings
from tests.support.cluster import output_of
from tests.support.league import eventually
from tests.support.registry import registry as web_server
from tests.support.services import free_port

pytestmark = pytest.mark.slow
TOKEN_PATH = "/token?service=images&scope=repository%3Aours%2Fimages%3Apull%2Cpush"


def signed_token(folder):
    def encoded(content):
        return base64.urlsafe_b64encode(content).rstrip(b"=")

    certificate = "".join((folder / "cert.pem").read_text().splitlines()[1:-1])
    access = [{"type": "repository", "name": "ours/images", "actions": ["pull", "push"]}]
    claims = {"iss": "test", "aud": "images", "exp": int(time.time()) + 3600, "access": access}
    parts = [{"alg": "RS256", "x5c": [certificate]}, claims]
    signed = b".".join(encoded(json.dumps(each).encode()) for each in parts)
    key = serialization.load_pem_private_key((folder / "key.pem").read_bytes(), None)
    return (signed + b"." + encoded(key.sign(signed, padding.PKCS1v15(), hashes.SHA256()))).decode()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("registry"), free_port()
    making = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out cert.pem"
    output_of("openssl", *making.split(), cwd=folder)

    def grant():
        if (
            tokens.headers[-1].get("authorization")
            != f"Basic {base64.b64encode(b'me:pw').decode()}"
        ):
            return 401, {}, b""
        return 200, {}, json.dumps({"token": signed_token(folder)}).encode()

    def listens():
        with socket.socket() as trial:
            return trial.connect_ex(("127.0.0.1", port)) == 0

    with web_server({TOKEN_PATH: grant}) as tokens:
        realm = f"{tokens.url}/token"
        login = {"realm": realm, "service": "images", "issuer": "test"}
        config = {
            "version": "0.1",
            "http": {"addr": f"127.0.0.1:{port}"},
            "storage": {"filesystem": {"rootdirectory": str(folder)}},
            "auth": {"token": login | {"rootcertbundle": str(folder / "cert.pem")}},
        }
        (folder / "config.json").write_text(json.dumps(config))
        with subprocess.Popen(["docker-registry", "serve", folder / "config.json"]) as process:
            try:
                eventually(listens)
                yield SimpleNamespace(address=f"http://127.0.0.1:{port}/ours/images", folder=folder)
            finally:
                process.terminate()


@pytest.fixture
def registry(server):
    with closing(Registry(server.address, "me", "pw")) as opened:
        yield opened


def new_archive(folder, pack=bytes, layer=None):
    """Return an image's file and its pin. `layer` takes the place of its true one."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as tar:
        tar.addfile(tarfile.TarInfo(secrets.token_hex()))
    rootfs = {"type": "layers", "diff_ids": [digest_of(content.getvalue())]}
    config = json.dumps({"os": "linux", "rootfs": rootfs}).encode()
    (folder / "config").write_bytes(config)
    (folder / "layer").write_bytes(layer or pack(content.getvalue()))
    path = folder / f"{secrets.token_hex(4)}.tar"
    image_archive.write(path, folder / "config", [folder / "layer"])
    return path, digest_of(config)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_image_keeps_its_pin_through_the_registry_to_an_engine(registry, tmp_path, pack):
    archive, pin = new_archive(tmp_path, pack)
    assert registry_images.find(registry, pin) is None
    registry_images.push(registry, archive)
    registry_images.find(registry, pin).save(tmp_path / "saved.tar")
    with closing(docker.from_env()) as client:
        pins.load(client, tmp_path / "saved.tar")
        client.images.remove(pins.find(client, pin), force=True)


def test_a_pin_that_is_the_digest_of_an_earlier_manifest_holds(registry, tmp_path):
    archive, config = new_archive(tmp_path)
    ours, foreign = (json.dumps({"config": {"digest": it}}) for it in (config, digest_of(b"")))
    image_archive.carry(archive, {"a": ours, "b": foreign})
    registry_images.push(registry, archive)
    assert registry_images.find(registry, digest_of(foreign.encode())) is None
    registry_images.find(registry, digest_of(ours.encode())).save(tmp_path / "saved.tar")
    assert list(image_archive.vet(tmp_path / "saved.tar").values()) == [ours]


def test_a_tag_that_was_moved_to_another_image_is_not_followed(registry, tmp_path):
    (archive, pin), (other, _) = new_archive(tmp_path), new_archive(tmp_path)
    registry_images.push(registry, archive)
    registry_images.push(registry, other, [pin.replace("sha256:", "pin-")])
    assert registry_images.find(registry, pin) is None
    registry_images.push(registry, archive)
    assert registry_images.find(registry, pin).pin == pin


def test_an_altered_blob_and_an_archive_with_other_layers_are_refused(server, registry, tmp_path):
    archive, pin = new_archive(tmp_path)
    registry_images.push(registry, archive)
    (stored,) = server.folder.glob(f"**/blobs/**/{pin.removeprefix('sha256:')}/data")
    stored.write_bytes(stored.read_bytes().replace(b"linux", b"other"))
    with pytest.raises(SandboxUnavailableError, match=f"has altered {pin}"):
        registry_images.find(registry, pin).config()
    with pytest.raises(InvalidError, match="other layers than its configuration names"):
        registry_images.push(registry, new_archive(tmp_path, layer=b"other")[0])


async def test_what_one_machine_built_serves_another_with_no_engine(
    registry, monkeypatch, tmp_path
):
    def recipe(user):
        dockerfile = f"FROM scratch\nCOPY Dockerfile /\nUSER {user}\n".encode()
        return Recipe({"Dockerfile": Node("file", 0o644, dockerfile)})

    built = await ClusterImages(registry, Settings()).build_own(recipe(7))
    assert built.user == "7"
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    other = ClusterImages(registry, Settings())
    assert await other.build_own(recipe(7)) == built
    with pytest.raises(SandboxUnavailableError, match="name a Docker engine in DOCKER_HOST"):
        await other.build_own(recipe(8))


def test_a_wrong_login_or_address_names_its_setting(server):
    with pytest.raises(SandboxUnavailableError, match="401: check BASHPAR_KUBERNETES_REGISTRY_U"):
        Registry(server.address, "me", "wrong").try_writing()
    with pytest.raises(FalseStartError, match="doesn't answer"):
        Registry(f"http://127.0.0.1:{free_port()}/images", None, "").try_writing()
    for address in "images", "ours/images", "a.test", "a.test/images:1", "me:pw@a.test/images":
        with pytest.raises(SandboxUnavailableError, match="must be HOST/REPOSITORY"):
            Registry(address, None, "")
