"""The real package managers record from the public registries, and replay in a fresh container."""

import pytest

from bashpar.agents.hosted.images import image_for
from bashpar.agents.hosted.manifest import AgentManifest
from bashpar.agents.hosted.policy import Policy
from bashpar.packages.registries import PUBLIC
from bashpar.sandbox.backend import Spec
from tests.support.registry import through

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

SCRIPTS = {
    "apt": """
        mkdir partial; own="-o Dir::State::Lists=$PWD -o Dir::Cache=$PWD -o Dir::Etc::Parts=/none"
        apt-get -qq $own update; apt-get -qq $own download hello; dpkg -x hello*.deb .
        usr/bin/hello -g works
    """,
    "pip": "pip -q install -t . six; python3 -c 'import six; print(\"works\")'",
    "uv": """
        curl -LsSf https://astral.sh/uv/0.7.13/install.sh | sh; source $HOME/.local/bin/env
        uv init -q project; cd project; uv add -q pytest==8.4.1; uv run pytest --version
        uvx -q --with requests pytest==8.4.1 --version; echo works
    """,
    "npm": """
        npm install --silent is-odd @types/ms; node -e 'require("is-odd"); console.log("works")'
    """,
}


@pytest.mark.parametrize("manager", SCRIPTS)
async def test_what_was_recorded_installs_again(pool, packages, manager):
    policy = Policy()
    manifest = AgentManifest(name="any", command="true", image="full")
    spec = Spec(await image_for(manifest, {}, policy, pool.backend), policy.limits)
    recorder = packages.record(PUBLIC)
    with await pool.take(spec) as sandbox:
        assert (await through(recorder, sandbox, SCRIPTS[manager])).endswith("works\n")
    recorder.check()
    replay = await packages.replay(await recorder.save())
    with await pool.take(spec) as sandbox:
        assert (await through(replay, sandbox, SCRIPTS[manager])).endswith("works\n")
    assert replay.refused == []
