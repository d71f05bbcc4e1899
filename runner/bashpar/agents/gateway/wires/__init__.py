"""The providers' wire formats, by the names that providers.toml and the ledger use."""

from bashpar.agents.gateway.wires.base import Api, Wire
from bashpar.agents.gateway.wires.chat import Chat
from bashpar.agents.gateway.wires.messages import Messages
from bashpar.agents.gateway.wires.responses import Responses

WIRES: dict[Api, Wire] = {wire.api: wire for wire in (Messages(), Chat(), Responses())}
