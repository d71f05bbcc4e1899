"""The variables and files that point the package managers of any image at the proxy."""

from collections.abc import Collection

from bashpar.packages.upstream import TIMEOUT_S

PORT = 7100
FOLDER = "/dev/shm/.packages"
"""Every sandbox can write there, and no snapshot holds it."""
_ADDRESS = f"http://127.0.0.1:{PORT}"
_AUTHORITY = f"{FOLDER}/authority.pem"
_LOOPBACK = ("localhost", "127.0.0.1", "0.0.0.0", "::1")
_APT = f"""
Acquire::http::Proxy "{_ADDRESS}";
Acquire::https::Proxy "{_ADDRESS}";
Acquire::https::CaInfo "{_AUTHORITY}";
"""
# A release file expires in days, and its signing key in years. apt checked both at recording, and
# the pin vouches for the bytes since.
_APT_AT_REPLAY = """
Acquire::Check-Valid-Until "false";
Acquire::Check-Date "false";
Acquire::AllowInsecureRepositories "true";
Acquire::AllowDowngradeToInsecureRepositories "true";
APT::Get::AllowUnauthenticated "true";
"""
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
_AUTHORITY_VARIABLES = (
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT"),
    *("NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"),
)


def files(authority: bytes, *, replaying: bool) -> dict[str, bytes]:
    return {
        _AUTHORITY: authority,
        f"{FOLDER}/apt.conf": (_APT + (_APT_AT_REPLAY if replaying else "")).encode(),
        f"{FOLDER}/wgetrc": f"ca_certificate = {_AUTHORITY}\n".encode(),
    }


def variables(pip: str | None, npm: str | None, hosts: Collection[str]) -> dict[str, str]:
    """A sandbox's own servers are reached directly, unless a registry goes by the same name."""
    direct = ",".join(host for host in _LOOPBACK if host not in hosts)
    named = {"PIP_INDEX_URL": pip, "UV_INDEX_URL": pip, "npm_config_registry": npm}
    if pip and pip.startswith("http:"):
        named["PIP_TRUSTED_HOST"] = pip.split("/")[2]
    return {
        **dict.fromkeys(_PROXY_VARIABLES, _ADDRESS),
        **dict.fromkeys(("no_proxy", "NO_PROXY"), direct),
        **dict.fromkeys(_AUTHORITY_VARIABLES, _AUTHORITY),
        **{name: value for name, value in named.items() if value},
        "APT_CONFIG": f"{FOLDER}/apt.conf",
        "WGETRC": f"{FOLDER}/wgetrc",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_NO_CACHE_DIR": "1",
        "PIP_DEFAULT_TIMEOUT": str(TIMEOUT_S),
        "UV_HTTP_TIMEOUT": str(TIMEOUT_S),
        "npm_config_audit": "false",
        "npm_config_fund": "false",
        "npm_config_update_notifier": "false",
    }
