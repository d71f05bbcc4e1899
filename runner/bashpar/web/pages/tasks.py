"""The figures of world tasks."""

from bashpar.formats.worlds.figures.reports import across_tasks, task_figures, task_summaries
from bashpar.web.charts import cost_chart
from bashpar.web.pages.paging import PAGE_ROWS, PageNumber
from bashpar.web.queries import Queries
from bashpar.web.templating import Page, Visit


def tasks_page(queries: Queries, visit: Visit, *, season: str) -> Page:
    manifest = queries.manifest(season)
    tasks = {task.name: task for task in task_summaries(manifest)}
    rows = across_tasks(queries.database, manifest)
    return Page("tasks.html", season=manifest, tasks=tasks, rows=rows)


def task_page(
    queries: Queries, visit: Visit, *, season: str, task: str, page: PageNumber = 1
) -> Page:
    figures = task_figures(queries.database, queries.manifest(season), task)
    older = figures.attempts[::-1][(page - 1) * PAGE_ROWS :]
    return Page(
        "task.html",
        season=queries.manifest(season),
        task=figures.task,
        rows=figures.rows,
        chart=cost_chart(figures.rows, figures.task.ranking),
        attempts=older[:PAGE_ROWS],
        page=page,
        more=len(older) > PAGE_ROWS,
    )
