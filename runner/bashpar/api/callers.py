"""Who is asking. An action, or the query that a route calls, decides what they may do."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from bashpar.errors import UnauthorizedError
from bashpar.rules.access import Viewer
from bashpar.service import Service

_bearer = HTTPBearer(auto_error=False, description="The token from `POST /v1/join`.")


def bearer_token(authorization: str | None) -> str:
    scheme, _, token = (authorization or "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise UnauthorizedError("this needs a token; `bashpar join CODE` gets one from an invite")
    return token.strip()


async def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def identify(request: Request) -> Viewer:
    token = bearer_token(request.headers.get("authorization"))
    return await (await service_of(request)).accounts.authenticate(token)


_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


async def _token(request: Request, _: _Credentials) -> str:
    return bearer_token(request.headers.get("authorization"))


async def _anyone(request: Request, credentials: _Credentials) -> Viewer | None:
    return await identify(request) if credentials else None


async def _signed_in(request: Request, _: _Credentials) -> Viewer:
    return await identify(request)


ServiceDep = Annotated[Service, Depends(service_of)]
Token = Annotated[str, Depends(_token)]
Anyone = Annotated[Viewer | None, Depends(_anyone)]
SignedIn = Annotated[Viewer, Depends(_signed_in)]
