"""Who is signed in to the site."""

from sqlmodel import Field, SQLModel


class SessionRow(SQLModel, table=True):
    __tablename__ = "site_session"

    id_sha256: str = Field(primary_key=True)
    name: str = Field(index=True)
    began_at: float
