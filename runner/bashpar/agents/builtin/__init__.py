"""The built-in model agent.

It uses only the standard library and relative imports, so this folder also runs by itself inside
an agent's container: `python3 -m builtin --help`.
"""

from .loop import Agent, RefusedError, Run
from .models import APIS, Model, Tokens
from .web import HttpError

__all__ = ["APIS", "Agent", "HttpError", "Model", "RefusedError", "Run", "Tokens"]
