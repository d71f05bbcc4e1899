"""Who is asking. `rules.access` decides what they may do."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from bashpar.api.admin_log import logged
from bashpar.errors import UnauthorizedError
from bashpar.rules.access import Power, Viewer, require_power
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
    return await (await service_of(request)).core.accounts.authenticate(token)


_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


async def _token(request: Request, _: _Credentials) -> str:
    return bearer_token(request.headers.get("authorization"))


async def _anyone(request: Request, credentials: _Credentials) -> Viewer | None:
    return await identify(request) if credentials else None


async def _signed_in(request: Request, _: _Credentials) -> Viewer:
    return await identify(request)


def _with_power(power: Power) -> Callable[[Viewer], Awaitable[Viewer]]:
    async def check(viewer: Annotated[Viewer, Depends(_signed_in)]) -> Viewer:
        require_power(viewer, power)
        return viewer

    return check


async def _admin(
    request: Request, viewer: Annotated[Viewer, Depends(_with_power("administer"))]
) -> AsyncIterator[Viewer]:
    async with logged(request, (await service_of(request)).core.database, viewer.name):
        yield viewer


ServiceDep = Annotated[Service, Depends(service_of)]
Token = Annotated[str, Depends(_token)]
Anyone = Annotated[Viewer | None, Depends(_anyone)]
SignedIn = Annotated[Viewer, Depends(_signed_in)]
Competitor = Annotated[Viewer, Depends(_with_power("compete"))]
Overseer = Annotated[Viewer, Depends(_with_power("oversee"))]
Admin = Annotated[Viewer, Depends(_admin, scope="function")]
