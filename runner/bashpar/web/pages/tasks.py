"""The figures of world tasks."""

from bashpar.formats.worlds.figures.reports import across_tasks, task_figures, task_summaries
from bashpar.web.charts import cost_chart
from bashpar.web.pages.paging import PAGE_ROWS
from bashpar.web.queries import Queries
from bashpar.web.templating import Page, Visit


def tasks_page(queries: Queries, visit: Visit, *, season: str) -> Page:
    manifest = queries.seasons.get(season).manifest
    tasks = {task.name: task for task in task_summaries(manifest)}
    values = {
        "season": manifest,
        "tasks": tasks,
        "rows": across_tasks(queries.database, queries.seasons.get(season).manifest),
    }
    return Page("tasks.html", values)


def task_page(queries: Queries, visit: Visit, *, season: str, task: str, page: int) -> Page:
    figures = task_figures(queries.database, queries.seasons.get(season).manifest, task)
    older = figures.attempts[::-1][(page - 1) * PAGE_ROWS :]
    return Page(
        "task.html",
        {
            "season": queries.seasons.get(season).manifest,
            "task": figures.task,
            "rows": figures.rows,
            "chart": cost_chart(figures.rows, figures.task.ranking),
            "attempts": older[:PAGE_ROWS],
            "page": page,
            "more": len(older) > PAGE_ROWS,
        },
    )
