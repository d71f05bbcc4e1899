"""Every format, by the name that seasons, runs and ledgers know it by."""

from bashpar.formats.courses.format import Courses
from bashpar.formats.format import Format
from bashpar.formats.harbor.format import HarborTasks
from bashpar.formats.worlds.format import Worlds

FORMATS: dict[str, type[Format]] = {"course": Courses, "harbor": HarborTasks, "task": Worlds}
