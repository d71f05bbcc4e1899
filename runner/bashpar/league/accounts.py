"""Invites and bearer tokens."""

import asyncio
import re
import secrets
import time
from hashlib import sha256
from typing import cast

from sqlmodel import col, select

from bashpar.errors import ConflictError, InvalidError, UnauthorizedError
from bashpar.rules.access import Role, Tier, Viewer
from bashpar.store.database import Database
from bashpar.store.tables.league import EntrantRow, InviteRow, TokenRow

OPERATOR = Viewer("operator", "admin", "unlimited")
"""Whoever can read the data folder."""
INVITE_DAYS = 14
_NAME = re.compile(r"[\w][\w .-]{0,39}")


def _hashed(secret: str) -> str:
    return sha256(secret.encode()).hexdigest()


class Accounts:
    def __init__(self, database: Database) -> None:
        self.operator_token = "bp_" + secrets.token_urlsafe(32)
        self._database = database
        self._known: dict[str, Viewer] = {}

    async def authenticate(self, token: str) -> Viewer:
        """A known token costs no query; `refresh` keeps what is known true."""
        digest = _hashed(token)
        if digest not in self._known:
            if digest == _hashed(self.operator_token):
                return OPERATOR
            self._known |= await asyncio.to_thread(self._holders, [digest])
        if digest not in self._known:
            raise UnauthorizedError("this token is unknown or revoked")
        return self._known[digest]

    async def refresh(self) -> None:
        """Learn of the tokens that another manager has revoked."""
        if digests := list(self._known):
            holders = await asyncio.to_thread(self._holders, digests)
            for digest in digests:
                if self._known.get(digest) != holders.get(digest):
                    self._known.pop(digest, None)

    def invite(self, name: str, role: Role, tier: Tier) -> str:
        if not _NAME.fullmatch(name) or name == OPERATOR.name:
            raise InvalidError("a name has 1 to 40 letters, digits, spaces, dots or dashes")
        code = secrets.token_hex(16)
        expires_at = time.time() + INVITE_DAYS * 86_400
        with self._database.write() as session:
            if session.get(EntrantRow, name):
                raise ConflictError(f"{name} has joined already")
            session.add(
                InviteRow(
                    code_sha256=_hashed(code),
                    name=name,
                    role=role,
                    tier=tier,
                    expires_at=expires_at,
                )
            )
        return code

    def join(self, code: str) -> tuple[str, Viewer]:
        token = "bp_" + secrets.token_urlsafe(32)
        with self._database.write() as session:
            invite = session.get(InviteRow, _hashed(code.strip()))
            taken = invite is not None and session.get(EntrantRow, invite.name) is not None
            if not invite or invite.expires_at < time.time() or taken:
                raise UnauthorizedError("this invite is unknown, used or expired")
            entrant = EntrantRow(
                name=invite.name, role=invite.role, tier=invite.tier, joined_at=time.time()
            )
            session.add(entrant)
            session.flush()
            session.add(TokenRow(token_sha256=_hashed(token), entrant=entrant.name))
            session.delete(invite)
        return token, _viewer(entrant)

    def _holders(self, digests: list[str]) -> dict[str, Viewer]:
        query = select(TokenRow.token_sha256, EntrantRow).join(EntrantRow)
        with self._database.read() as session:
            rows = session.exec(query.where(col(TokenRow.token_sha256).in_(digests)))
            return {digest: _viewer(entrant) for digest, entrant in rows}


def _viewer(entrant: EntrantRow) -> Viewer:
    return Viewer(entrant.name, cast(Role, entrant.role), cast(Tier, entrant.tier))
