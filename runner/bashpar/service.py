"""Puts one manager together."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from functools import cache, partial
from typing import cast

from bashpar.agents.hosted import allowance
from bashpar.agents.hosted.hosting import Hosting
from bashpar.agents.hosted.intake import Intake
from bashpar.agents.hosted.shells import Shells
from bashpar.background import cancel_and_wait
from bashpar.formats.format import Resources
from bashpar.formats.registry import FORMATS
from bashpar.formats.solving import Solving
from bashpar.formats.worlds.format import Worlds
from bashpar.judging.referees import Referees
from bashpar.league.accounts import Accounts
from bashpar.league.admission import SOLVER_PIN, Application
from bashpar.league.boards import Boards
from bashpar.league.freezer import Freezer
from bashpar.league.image_keeper import ImageKeeper
from bashpar.league.review import Reviewer
from bashpar.league.ruling_book import RulingBook
from bashpar.league.run_queries import RunQueries
from bashpar.league.run_table import Condition, RunTable
from bashpar.league.seasons import Season, Seasons
from bashpar.packages import Packages
from bashpar.publishing.amendments import Amendments
from bashpar.publishing.publisher import Publisher
from bashpar.publishing.records import Records
from bashpar.rules.signatures import Signer
from bashpar.runs.calls import Calls
from bashpar.runs.journal import Journal
from bashpar.runs.lease import Lease
from bashpar.runs.live import LiveRun
from bashpar.runs.manager import RunManager
from bashpar.runs.metrics import Metrics
from bashpar.runs.practice import PracticeLimits, admit_practice
from bashpar.sandbox.choose import choose_backend
from bashpar.sandbox.pool import Sandboxes
from bashpar.scheduling.evals.figures import FigureKeeper
from bashpar.scheduling.rounds import start_due
from bashpar.scheduling.scheduler import Scheduler, refuse_scheduled_repeat
from bashpar.search.indexer import Indexer, add_to_backlog
from bashpar.search.searcher import Searcher
from bashpar.seasons.pinning import Workshop
from bashpar.serving.shares import Shares
from bashpar.settings import Settings
from bashpar.store.blobs import Blobs, open_blobs
from bashpar.store.database import Database
from bashpar.store.ledger_reader import LedgerReader
from bashpar.store.ledger_writer import LedgerWriter
from bashpar.store.tables.core import RunRow

_REQUESTS_A_RUN = 8


@dataclass(frozen=True, kw_only=True)
class Service:
    """A manager's parts, for the actions. Each part gets what it needs through its constructor."""

    settings: Settings
    manager_id: str
    database: Database
    blobs: Blobs
    ledgers: LedgerReader
    writer: LedgerWriter
    signer: Signer
    accounts: Accounts
    seasons: Seasons
    freezer: Freezer
    image_keeper: ImageKeeper
    run_queries: RunQueries
    run_table: RunTable
    boards: Boards
    reviewer: Reviewer
    indexer: Indexer
    searcher: Searcher
    metrics: Metrics
    shares: Shares
    sandboxes: Callable[[], Sandboxes]
    referees: Callable[[], Referees]
    runs: RunManager
    records: Records
    publisher: Publisher
    ruling_book: RulingBook
    amendments: Amendments
    intake: Intake
    shells: Shells
    worlds: Worlds
    scheduler: Scheduler
    figure_keeper: FigureKeeper
    practice: PracticeLimits


@asynccontextmanager
async def open_service(settings: Settings, url: str, *, duties: bool) -> AsyncIterator[Service]:
    """A server has duties: schedules, orphans, and leaving its live runs to its successor.

    A manager that one command starts for itself has none, and voids what it leaves unfinished.
    """
    async with AsyncExitStack() as stack:
        service = _wire(settings, stack, duties=duties)
        await stack.enter_async_context(service.practice)
        await stack.enter_async_context(service.indexer)
        await stack.enter_async_context(service.figure_keeper)
        lease = Lease(
            manager_id=service.manager_id,
            url=settings.advertise_url or url,
            duties=duties,
            settings=settings,
            database=service.database,
            accounts=service.accounts,
            seasons=service.seasons,
            run_table=service.run_table,
            runs=service.runs,
            sandboxes=service.sandboxes,
            audit=service.publisher.take_up,
            queued=lambda: service.scheduler.unfinished,
        )
        await stack.enter_async_context(lease)
        if not duties:
            stack.push_async_callback(service.publisher.finish)
        stack.push_async_callback(service.runs.stop, hand_over=duties)
        stack.push_async_callback(lease.stand_down)
        await stack.enter_async_context(service.scheduler)
        if duties:
            await stack.enter_async_context(service.amendments)
            await stack.enter_async_context(service.worlds.lock_outs)
            copying = asyncio.create_task(service.image_keeper.catch_up())
            stack.push_async_callback(cancel_and_wait, copying)
        yield service


def _wire(settings: Settings, stack: AsyncExitStack, *, duties: bool) -> Service:
    home, me = settings.home, secrets.token_hex(6)
    database = stack.enter_context(closing(Database(home, settings.database_url)))
    writer = stack.enter_context(closing(LedgerWriter(database)))
    blobs, signer = open_blobs(home, settings.blob_url), Signer(database.installation.signing_key)
    ledgers, seasons = LedgerReader(database, blobs), Seasons(database, blobs, FORMATS)
    queries = RunQueries(database, lambda name: seasons.get(name).manifest)
    metrics, schedules_due = Metrics(), asyncio.Event()
    shares = Shares(_REQUESTS_A_RUN * max(32, settings.max_runs_per_entrant))
    stack.push_async_exit(engine := AsyncExitStack())

    # These are made on first use, so that inviting an entrant needs no container engine.
    @cache
    def sandboxes() -> Sandboxes:
        backend = choose_backend(settings, database.installation.id)
        pool = Sandboxes(backend, owner=me, spares=settings.spares)
        engine.push_async_callback(pool.close)
        return pool

    referees = cache(lambda: Referees(sandboxes()))
    packages = Packages(blobs)
    stack.push_async_callback(packages.close)
    resources = Resources(home, me, database, blobs, seasons, signer, referees, packages)
    formats = {key: stack.enter_context(closing(each(resources))) for key, each in FORMATS.items()}
    conditions: list[Condition] = [
        lambda session, _, run: formats[run.format].admit(session, run),
        partial(admit_practice, settings),
        partial(allowance.admit, home),
        add_to_backlog,
    ]
    table = RunTable(database, seasons, settings.max_runs_per_entrant, conditions)
    records = Records(database, blobs, ledgers, seasons, signer, FORMATS)
    publisher = Publisher(records, queries, table, me, sandboxes, referees)
    stack.push_async_callback(publisher.close)
    ruling_book = RulingBook(database, seasons, table, signer)
    amendments = Amendments(records, ruling_book, publisher.rejudging)
    stack.push_async_callback(amendments.close)
    hosting = Hosting(home, database, blobs, queries, sandboxes)
    stack.push_async_callback(hosting.close)
    shells = Shells(home, database, blobs, sandboxes, packages)
    stack.callback(shells.close_all)
    boards = Boards(database, seasons)
    image_keeper = ImageKeeper(database, seasons, sandboxes, settings.keep_images)
    freezer = Freezer(seasons, signer, referees, Workshop(home, blobs, packages), image_keeper)
    # A command that starts its own manager submits its agent again each time.
    agents_keeper = image_keeper if duties else None
    solving = Solving(seasons, formats)

    def check_format(season: Season, application: Application) -> Awaitable[None]:
        format = formats[season.manifest.formats[application.course]]
        return format.check(season.courses[application.course], application)

    def prepare(season: Season, row: RunRow) -> Calls:
        journal = Journal(writer, ledgers, blobs, season, row)
        run = LiveRun(season, row, journal, table, sandboxes(), signer)
        calls = Calls(run, shares.of(row.entrant, holdout=row.mode == "holdout"), metrics)
        run.game = formats[row.format].game(calls)
        return calls

    async def host_agent(calls: Calls) -> None:
        if calls.run.row.agent == SOLVER_PIN:
            calls.run.spawn(solving.play(calls.run))
        else:
            await hosting.host(calls)

    def on_ended(row: RunRow) -> None:
        metrics.runs_ended.labels(row.mode, row.status).inc()
        publisher.take_up(row)
        if row.agent:
            schedules_due.set()

    runs = RunManager(
        manager_id=me,
        max_live=settings.max_live_runs,
        seasons=seasons,
        freezer=freezer,
        queries=queries,
        table=table,
        ledgers=ledgers,
        signer=signer,
        sandboxes=sandboxes,
        prepare=prepare,
        checks=[check_format, hosting.check, partial(refuse_scheduled_repeat, database)],
        host_agent=host_agent,
        on_ended=on_ended,
    )
    return Service(
        settings=settings,
        manager_id=me,
        database=database,
        blobs=blobs,
        ledgers=ledgers,
        writer=writer,
        signer=signer,
        accounts=Accounts(database),
        seasons=seasons,
        freezer=freezer,
        image_keeper=image_keeper,
        run_queries=queries,
        run_table=table,
        boards=boards,
        reviewer=Reviewer(database, ledgers, seasons, boards),
        indexer=Indexer(database, ledgers, in_play=lambda: bool(runs.live)),
        searcher=stack.enter_context(closing(Searcher(home, database, ledgers, queries))),
        metrics=metrics,
        shares=shares,
        sandboxes=sandboxes,
        referees=referees,
        runs=runs,
        records=records,
        publisher=publisher,
        ruling_book=ruling_book,
        amendments=amendments,
        intake=Intake(settings, database, blobs, sandboxes, packages, agents_keeper),
        shells=shells,
        worlds=cast(Worlds, formats["task"]),
        scheduler=Scheduler(
            runs,
            database,
            schedules_due,
            duties=duties,
            chores=[partial(start_due, database, seasons, home)],
        ),
        figure_keeper=FigureKeeper(database, seasons),
        practice=PracticeLimits(runs, database, blobs, settings.entrant_disk_mb),
    )
