"""The settings of the Kubernetes backend."""

from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from bashpar.sandbox.registry import Registry

NO_REGISTRY = (
    "images of their own need a registry on Kubernetes; name a repository that the nodes can pull "
    "from in BASHPAR_KUBERNETES_REGISTRY"
)
NO_ROOT_NAMESPACE = (
    "Harbor tasks run as root, which on Kubernetes needs a namespace of its own; apply "
    "deploy/kubernetes/root-rooms.yaml, and name it in BASHPAR_KUBERNETES_ROOT_NAMESPACE"
)


class KubernetesSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BASHPAR_KUBERNETES_", env_ignore_empty=True)

    image: str | None = None
    """The image of sandbox-images/base, in a registry that the nodes can pull from."""
    namespace: str = "bashpar-rooms"
    root_namespace: str | None = None
    """Where sandboxes with a writable root run, at the `baseline` pod security level."""
    seccomp_profile: str | None = None
    """Where each node has `seccomp.PROFILE`, under its kubelet's seccomp folder. Without it, a
    writable root's setuid programs, such as sudo, don't work."""
    runtime_class: str | None = None
    registry: str | None = None
    """HOST/REPOSITORY, for the images that bashpar builds. Without TLS, put http:// before it."""
    registry_user: str | None = None
    registry_password: SecretStr = SecretStr("")

    def open_registry(self) -> Registry | None:
        if not self.registry:
            return None
        password = self.registry_password.get_secret_value()
        return Registry(self.registry, self.registry_user, password)
