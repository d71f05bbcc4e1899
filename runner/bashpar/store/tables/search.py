"""The search index. Each entry of a ledger is in a segment, or else in its run's backlog."""

from sqlmodel import Field, SQLModel


class SearchBacklogRow(SQLModel, table=True):
    """A run that isn't wholly indexed. Every live run is one."""

    __tablename__ = "search_backlog"

    run: str = Field(primary_key=True)
    start: int = 0
    """The first entry that is in no segment."""


class SearchSegmentRow(SQLModel, table=True):
    """A stretch of one ledger."""

    __tablename__ = "search_segment"
    # Managers learn of new segments by their ids, so a deleted one's must not be used again.
    __table_args__ = {"sqlite_autoincrement": True}

    id: int | None = Field(default=None, primary_key=True)
    run: str = Field(index=True)
    start: int
    stop: int
    bloom_filter: bytes
