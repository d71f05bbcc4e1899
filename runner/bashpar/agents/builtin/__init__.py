"""The built-in model agent.

It uses only the standard library and relative imports, so this folder also runs by itself inside
an agent's container: `python3 -m builtin --help`.
"""

from .conversation import ModelError
from .loop import Agent, RefusedError, Run
from .models import APIS, Model
from .turns import ModelTurn, Tokens
from .web import HttpError

__all__ = [
    "APIS",
    "Agent",
    "HttpError",
    "Model",
    "ModelError",
    "ModelTurn",
    "RefusedError",
    "Run",
    "Tokens",
]
