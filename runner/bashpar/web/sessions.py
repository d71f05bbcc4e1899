"""Browsers' sessions. Every function blocks.

A cookie holds a session's id and the token, encrypted. It works while the database has the session
and the token is good, so signing out ends it on every manager, and so does revoking the token.
"""

import base64
import hmac
import secrets
import time
from dataclasses import dataclass

from cryptography.fernet import Fernet, InvalidToken
from sqlmodel import col, delete, select

from bashpar.errors import UnauthorizedError
from bashpar.league.accounts import hashed
from bashpar.store.database import Database
from bashpar.store.tables.site import SessionRow

SESSION_SECONDS = 14 * 86_400
CHANGE_SECONDS = 15 * 60
"""For how long after signing in an admin may change things."""
LINK_SECONDS = 120
_MOST_SESSIONS = 30
"""For one person. A further one ends their oldest."""


@dataclass(frozen=True)
class Session:
    id: str
    token: str
    began_at: float

    @property
    def may_change(self) -> bool:
        return time.time() < self.began_at + CHANGE_SECONDS

    @property
    def form_key(self) -> str:
        """Each form that changes something carries this, which another site can't know."""
        return hmac.new(self.id.encode(), b"form", "sha256").hexdigest()


def begin(database: Database, name: str, token: str, *, link: bool = False) -> str:
    """Return a new cookie; or with `link`, a ticket that `redeem` takes once."""
    session_id, now = secrets.token_hex(16), time.time()
    own = select(SessionRow).filter_by(name=name).order_by(col(SessionRow.began_at).desc())
    with database.write() as session:
        session.exec(delete(SessionRow).where(col(SessionRow.began_at) < now - SESSION_SECONDS))
        for oldest in session.exec(own.offset(_MOST_SESSIONS - 1)).all():
            session.delete(oldest)
        session.add(SessionRow(id_sha256=hashed(session_id), name=name, began_at=now))
    return _cipher(database, link).encrypt(f"{session_id} {token}".encode()).decode()


def find(database: Database, cookie: str, *, link: bool = False) -> Session:
    try:
        opened = _cipher(database, link).decrypt(cookie.encode()).decode()
    except InvalidToken:
        raise _over(link) from None
    session_id, _, token = opened.partition(" ")
    row = database.get(SessionRow, hashed(session_id))
    if row is None or time.time() > row.began_at + (LINK_SECONDS if link else SESSION_SECONDS):
        raise _over(link)
    return Session(session_id, token, row.began_at)


def end(database: Database, ended: Session) -> bool:
    """Return False if it was over already."""
    query = delete(SessionRow).where(col(SessionRow.id_sha256) == hashed(ended.id))
    with database.write() as session:
        return bool(session.exec(query).rowcount)


def redeem(database: Database, ticket: str) -> str:
    """Use a ticket up, and return its token."""
    found = find(database, ticket, link=True)
    if not end(database, found):
        raise _over(link=True)
    return found.token


def _over(link: bool) -> UnauthorizedError:
    if link:
        return UnauthorizedError("this link is used or too old; `bashpar view` makes another")
    return UnauthorizedError("this session is over; sign in again")


def _cipher(database: Database, link: bool) -> Fernet:
    purpose = b"site link" if link else b"site session"
    key = hmac.digest(database.installation.signing_key.encode(), purpose, "sha256")
    return Fernet(base64.urlsafe_b64encode(key))
