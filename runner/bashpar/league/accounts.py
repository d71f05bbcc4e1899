"""Invites, roles, tiers and bearer tokens. Methods that aren't async block."""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import cast, get_args

from sqlmodel import Session, col, delete, func, select

from bashpar.errors import ConflictError, InvalidError, NotFoundError, UnauthorizedError
from bashpar.files import require_known
from bashpar.rules.access import DAY_SECONDS, Role, Tier, Viewer
from bashpar.rules.names import appearances, checked_name, folded
from bashpar.store.database import Database
from bashpar.store.tables.league import EntrantRow, InviteRow, TokenRow
from bashpar.tables import moment
from bashpar.wire import Person

OPERATOR = Viewer("operator", "admin", "unlimited")
"""Whoever can read the data folder."""
LOCAL = Viewer("local", "entrant", "unlimited")
"""Who the operator is when they play."""
INVITE_DAYS = 14


@dataclass(frozen=True)
class Invite:
    code: str
    name: str
    expires_at: float


@dataclass(frozen=True)
class Account:
    name: str
    role: str
    tier: str
    joined_at: float | None
    has_token: bool
    invited_until: float | None
    """When their unused invite expires."""


class Accounts:
    def __init__(self, database: Database) -> None:
        self.operator_token = _new_token()
        self._database = database
        self._revision = -1
        self._forget()

    async def authenticate(self, token: str) -> Viewer:
        """A known token costs no query; `refresh` keeps what is known true."""
        # If the token is revoked during the query, the stale answer goes into a discarded dict.
        digest, known = hashed(token), self._known
        if digest not in known:
            known[digest] = await asyncio.to_thread(self._holder, digest)
        return known[digest]

    async def refresh(self) -> None:
        """Learn of the tokens, roles and tiers that another manager has changed."""
        total = select(func.coalesce(func.sum(EntrantRow.revision), 0))
        (revision,) = await asyncio.to_thread(self._database.all, total)
        if revision != self._revision:
            self._revision = revision
            self._forget()

    def invite(self, name: str, role: Role, tier: Tier, days: float = INVITE_DAYS) -> Invite:
        """Invite someone new. It replaces an unused invite in the same name."""
        with self._database.write() as session:
            return _add_invite(session, Viewer(_Names(session).take(name), role, tier), days)

    def invite_all(
        self, people: Sequence[Person], role: Role, tier: Tier, days: float
    ) -> list[Invite]:
        """Invite everyone, or else no one. The role and tier are for rows that give none."""
        mistakes: list[str] = []
        invitees: list[Viewer] = []
        first_rows: dict[str, int] = {}
        with self._database.write() as session:
            names = _Names(session)
            for person in people:
                try:
                    invitees.append(_invitee(person, names, role, tier))
                    if earlier := first_rows.get(folded(person.name)):
                        raise InvalidError(f"the same name is in row {earlier}")
                except (InvalidError, ConflictError) as error:
                    mistakes.append(f"row {person.row}: {person.name[:60]!r}: {error}")
                first_rows.setdefault(folded(person.name), person.row)
            if mistakes:
                raise InvalidError("\n".join(["no one was invited", *mistakes]))
            return [_add_invite(session, each, days) for each in invitees]

    def readmit(self, name: str, days: float = INVITE_DAYS) -> Invite:
        """Invite someone who has joined. Using the code revokes their other tokens."""
        with self._database.write() as session:
            return _add_invite(session, _viewer(_entrant(session, name)), days)

    def join(self, code: str) -> tuple[str, Viewer]:
        # Anyone may call this, so a wrong code mustn't get to hold the write lock.
        self._database.query(_invited, code)
        with self._database.write() as session:
            entrant = _enrol(session, _invited(session, code))
            _revoke(session, entrant)
            token = _add_token(session, entrant)
        self._forget()
        return token, _viewer(entrant)

    def local_token(self) -> str:
        """Earlier ones stay good, since several of the operator's commands may be playing."""
        with self._database.write() as session:
            return _add_token(session, _enrol(session, LOCAL))

    def rotate(self, name: str) -> str:
        """Replace someone's tokens with one new one."""
        with self._database.write() as session:
            entrant = _entrant(session, name)
            _revoke(session, entrant)
            token = _add_token(session, entrant)
        self._forget()
        return token

    def revoke(self, name: str) -> None:
        """Revoke someone's tokens and their unused invite. Their runs stay on record."""
        with self._database.write() as session:
            invite = session.get(InviteRow, folded(name))
            if invite and not _namesake(session, name):
                session.delete(invite)
            else:
                _revoke(session, _entrant(session, name))
        self._forget()

    def change(self, name: str, role: Role | None, tier: Tier | None) -> Viewer:
        with self._database.write() as session:
            entrant = _entrant(session, name)
            entrant.role, entrant.tier = role or entrant.role, tier or entrant.tier
            entrant.revision += 1
        self._forget()
        return _viewer(entrant)

    def find(self, name: str) -> Viewer:
        return _viewer(self._database.query(_entrant, name))

    def everyone(self) -> list[Account]:
        """List those who have joined, and those whose invite can still be used, by name."""
        with self._database.read() as session:
            holders = set(session.exec(select(TokenRow.entrant)))
            invites = session.exec(select(InviteRow).where(InviteRow.expires_at > time.time()))
            invited = {each.name: each for each in invites}
            joined = {each.name: each for each in session.exec(select(EntrantRow))}
        people: dict[str, EntrantRow | InviteRow] = {**invited, **joined}
        return [
            Account(
                name,
                people[name].role,
                people[name].tier,
                joined_at=joined[name].joined_at if name in joined else None,
                has_token=name in holders,
                invited_until=invited[name].expires_at if name in invited else None,
            )
            for name in sorted(people, key=folded)
        ]

    def _forget(self) -> None:
        self._known = {hashed(self.operator_token): OPERATOR}

    def _holder(self, digest: str) -> Viewer:
        query = select(EntrantRow).join(TokenRow).where(TokenRow.token_sha256 == digest)
        if not (holders := self._database.all(query)):
            raise UnauthorizedError(
                "this token is unknown or revoked; check that it is for this server, "
                "or ask an admin to readmit you"
            )
        return _viewer(holders[0])


def hashed(secret: str) -> str:
    return sha256(secret.encode()).hexdigest()


def _new_token() -> str:
    return "bp_" + secrets.token_urlsafe(32)


class _Names:
    """The names that are in use, by how they look."""

    def __init__(self, session: Session) -> None:
        self._session = session
        invited = select(InviteRow.name).where(InviteRow.expires_at > time.time())
        in_use = session.scalars(invited.union(select(EntrantRow.name)))
        self._holders: dict[str, set[str]] = defaultdict(set)
        for name in OPERATOR.name, LOCAL.name, *in_use:
            self._add(name)

    def take(self, name: str) -> str:
        """Return the name as it is stored, or raise the reason why no newcomer can have it."""
        name = checked_name(name)
        if folded(name) in (OPERATOR.name, LOCAL.name):
            raise InvalidError(f"the name {name} is kept for the server's own use; pick another")
        if entrant := _namesake(self._session, name):
            raise ConflictError(
                f"{entrant.name} has joined already; if they lost their token, "
                "`bashpar admin readmit` lets them back in"
            )
        alike = {other for look in appearances(name) for other in self._holders[look]}
        if others := [other for other in alike if folded(other) != folded(name)]:
            raise ConflictError(f"the name {name} could pass for {min(others)}; pick another")
        self._add(name)
        return name

    def _add(self, name: str) -> None:
        for look in appearances(name):
            self._holders[look].add(name)


def _invitee(person: Person, names: _Names, role: Role, tier: Tier) -> Viewer:
    if person.surplus:
        raise InvalidError("it has more cells than the header; put a name with a comma in quotes")
    for column, given, known in ("role", person.role, Role), ("tier", person.tier, Tier):
        if given:
            require_known(given, get_args(known), f"there is no {column}", InvalidError)
    name = names.take(person.name)
    return Viewer(name, cast(Role, person.role or role), cast(Tier, person.tier or tier))


def _namesake(session: Session, name: str) -> EntrantRow | None:
    return session.exec(select(EntrantRow).where(EntrantRow.folded_name == folded(name))).first()


def _entrant(session: Session, name: str) -> EntrantRow:
    if name == OPERATOR.name:
        raise InvalidError("the operator has no account; its token is new at each server start")
    if entrant := _namesake(session, name):
        return entrant
    raise NotFoundError(f"no one named {name[:60]!r} has joined")


def _invited(session: Session, code: str) -> Viewer:
    invite = session.exec(select(InviteRow).filter_by(code_sha256=hashed(code.strip()))).first()
    if invite is None:
        raise UnauthorizedError(
            "this invite is unknown, used or replaced; check the code and the server's address, "
            "or ask an admin for another"
        )
    if invite.expires_at <= time.time():
        expired = moment(invite.expires_at)
        raise UnauthorizedError(f"this invite expired at {expired}; ask an admin for another")
    return _viewer(invite)


def _add_invite(session: Session, who: Viewer, days: float) -> Invite:
    invite = Invite(secrets.token_hex(16), who.name, time.time() + days * DAY_SECONDS)
    session.merge(
        InviteRow(
            **vars(who),
            folded_name=folded(who.name),
            code_sha256=hashed(invite.code),
            expires_at=invite.expires_at,
        )
    )
    return invite


def _enrol(session: Session, who: Viewer) -> EntrantRow:
    """Someone who has joined before keeps the role and tier that they have now."""
    entrant = session.get(EntrantRow, who.name)
    if entrant is None:
        entrant = EntrantRow(**vars(who), folded_name=folded(who.name), joined_at=time.time())
        session.add(entrant)
        session.flush()
    return entrant


def _add_token(session: Session, entrant: EntrantRow) -> str:
    token = _new_token()
    session.add(TokenRow(token_sha256=hashed(token), entrant=entrant.name))
    return token


def _revoke(session: Session, entrant: EntrantRow) -> None:
    session.exec(delete(TokenRow).where(col(TokenRow.entrant) == entrant.name))
    session.exec(delete(InviteRow).where(col(InviteRow.folded_name) == entrant.folded_name))
    entrant.revision += 1


def _viewer(row: EntrantRow | InviteRow) -> Viewer:
    return Viewer(row.name, cast(Role, row.role), cast(Tier, row.tier))
