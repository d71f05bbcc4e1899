"""Tells whether a Docker engine has restarted, which its API doesn't say.

The witness is a container that sleeps. An engine that stops kills it along with the sandboxes, and
`docker container prune` spares it because it is running.
"""

from contextlib import suppress
from datetime import datetime
from typing import Any

from docker import DockerClient
from docker.errors import APIError, NotFound

from bashpar.sandbox import pins
from bashpar.sandbox.backend import USER_ID

LABEL = "bashpar.witness"


def state_of(client: DockerClient, name: str) -> dict[str, Any]:
    """Return a container's state. One that the engine doesn't know has the status `removed`."""
    try:
        return dict(client.api.inspect_container(name)["State"])
    except NotFound:
        return {"Status": "removed", "Running": False}


class Witness:
    def __init__(self, client: DockerClient, installation: str) -> None:
        self._client, self._api, self._installation = client, client.api, installation
        self._name = f"bashpar-witness-{installation}"
        self.called = False

    def call(self, image: str) -> None:
        """See that there is one, of any image that has `sleep`.

        No sandbox fails for the lack of one, since the next start tries again.
        """
        self.called = True
        if self._since() is not None:
            return
        # Another start may have got there first.
        with suppress(APIError):
            self._api.create_container(
                pins.find(self._client, image) or image,
                name=self._name,
                entrypoint=["sleep", "infinity"],
                user=f"{USER_ID}:{USER_ID}",
                healthcheck={"test": ["NONE"]},
                network_disabled=True,
                use_config_proxy=False,
                stop_signal="SIGKILL",
                labels={LABEL: self._installation},
                host_config=self._api.create_host_config(
                    auto_remove=True, network_mode="none", read_only=True, cap_drop=["ALL"]
                ),
            )
        with suppress(APIError):
            self._api.start(self._name)

    def saw(self, moment: str) -> bool:
        """Tell whether the engine has run without a break since this time of its own."""
        # An engine that is stopping takes no new connection, but still answers on old ones.
        self._api.close()
        since = self._since()
        return since is not None and since < datetime.fromisoformat(moment)

    def dismiss(self) -> None:
        with suppress(NotFound):
            self._api.remove_container(self._name, force=True, v=True)

    def _since(self) -> datetime | None:
        state = state_of(self._client, self._name)
        return datetime.fromisoformat(state["StartedAt"]) if state["Running"] else None
