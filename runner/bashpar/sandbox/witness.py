"""Tells whether a Docker engine has restarted, which its API doesn't say.

The witness is a container that is never started, and that is to be removed when it isn't running.
An engine removes such containers when it starts, and at no other time.
"""

from contextlib import suppress
from datetime import datetime

from docker import APIClient
from docker.errors import APIError, NotFound


class Witness:
    def __init__(self, api: APIClient, installation: str) -> None:
        self._api, self._name = api, f"bashpar-witness-{installation}"

    def call(self, image: str) -> None:
        """See that there is one. Any image will do."""
        if self._since() is None:
            config = self._api.create_host_config(auto_remove=True, network_mode="none")
            try:
                self._api.create_container(image, "true", name=self._name, host_config=config)
            except APIError as error:
                # Status 409 means that another start got there first.
                if error.status_code != 409:
                    raise

    def saw(self, moment: str) -> bool:
        """Tell whether the engine has run without a break since this time of its own."""
        # An engine that is stopping takes no new connection, but still answers on old ones.
        self._api.close()
        since = self._since()
        return since is not None and since < datetime.fromisoformat(moment)

    def dismiss(self) -> None:
        with suppress(NotFound):
            self._api.remove_container(self._name, v=True)

    def _since(self) -> datetime | None:
        try:
            return datetime.fromisoformat(self._api.inspect_container(self._name)["Created"])
        except NotFound:
            return None
