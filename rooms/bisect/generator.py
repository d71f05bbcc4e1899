"""A tool's history, in which the commits that change a behaviour look like all the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bashpar.kit import Dice, Instance
from rooms.bisect.commands import COMMANDS, VARIABLES, Command
from rooms.bisect.repository import Repository

_SCRIPTS = ("tool.py", "cli.py", "main.py", "run.py")
_PACKAGES = ("commands", "actions", "handlers", "verbs")
_AUTHORS = ("platform", "tooling", "release", "support", "data")
_SUBJECTS = ("Tidy", "Simplify", "Rework", "Clean up", "Speed up", "Refactor", "Polish", "Clarify")
_SCRIPT = '''"""Run one command on one argument."""

import importlib
import sys

sys.dont_write_bytecode = True
command, argument = sys.argv[1:]
print(importlib.import_module("{package}." + command).run(argument){closing}
'''
_BRIEF = """\
/work/repo is the git repository of a small command-line tool. These bug reports were filed against
the tip of `main`. Each command gave the expected output in the first commit.

{reports}

For each report, find the commit that caused it: the output was as expected in that commit's parent,
and has never been since. A behaviour may also have broken and been mended earlier; those commits
don't count. There may be commits at which the tool doesn't start at all; none of them is an answer,
or the parent of one. At every commit, README.md says how the tool is run. Commit messages can't be
relied on.

You may check out, bisect, clone or change the repository as you like. Call report_commit once for
each report, in any order."""


@dataclass
class _Module:
    """One command's file as it stands."""

    command: Command
    meaning: int
    expression: str = ""
    source: str = ""

    def reword(self, dice: Dice) -> None:
        spellings = self.command.meanings[self.meaning]
        self.expression = dice.pick([one for one in spellings if one != self.expression])
        parsing = dice.pick(self.command.parsings)
        self.source = self.command.source(parsing, self.expression, dice.pick(VARIABLES))


def generate(dice: Dice, dials: Mapping[str, int]) -> Instance:
    commands = dice.sample(COMMANDS, dials["reports"] + 4)
    modules = [_Module(command, dice.below(2)) for command in commands]
    reported = modules[: dials["reports"]]
    # An odd number of changes of meaning leaves a behaviour broken, by the last of them.
    changes = [module for module in reported for _ in range(2 * dials["relapses"] + 1)]
    # Ordinary commits come last, or each relapse would push the culprit nearer to the tip.
    tail = dice.between(dials["commits"] // 4, dials["commits"] // 2)
    mixed = dice.shuffled([*changes, *[None] * (dials["commits"] - 2 - tail)])
    plan = [None, *mixed, *[None] * tail]
    repository, script, last_changes = _history(dice, modules, plan, dials["obstacles"])

    reports, culprits = [], {}
    for number, module in zip(dice.sample(range(100, 1000), len(reported)), reported, strict=True):
        command = module.command
        argument = command.telling_argument(dice)
        culprits[f"BUG-{number}"] = last_changes[command.name]
        reports.append(
            f"- BUG-{number}: `python3 {script} {command.name} {argument}` should print "
            f"`{command.output(1 - module.meaning, argument)}`, but prints "
            f"`{command.output(module.meaning, argument)}`."
        )
    return Instance(
        brief=_BRIEF.format(reports="\n".join(reports)),
        files={f"repo/{path}": content for path, content in repository.files().items()},
        evidence=[["repo/.git/objects/pack/*.pack"]],
        answer={"culprits": culprits, "commits": repository.commits},
        minimal=len(culprits),
    )


def _history(
    dice: Dice, modules: Sequence[_Module], plan: Sequence[_Module | None], obstacles: int
) -> tuple[Repository, str, dict[str, str]]:
    """Make a first commit, then one for each step of the plan, which names whose meaning changes.

    Returns the repository, the script's last name, and each command's last change of meaning.
    """
    script, later_script = dice.sample(_SCRIPTS, 2)
    package, later_package = dice.sample(_PACKAGES, 2)
    # Both come after every culprit, so that a search from the tip has to get past them.
    settled = max(step for step, changed in enumerate(plan) if changed)
    renamed_at, moved_at = (dice.between(settled + 1, len(plan) - 1) for _ in range(2))
    unstartable = _unstartable_steps(dice, plan) if obstacles >= 1 else set()
    time = dice.between(1_700_000_000, 1_750_000_000)
    for module in modules:
        module.reword(dice)
    repository = Repository()
    repository.commit(_tree(modules, script, package, True), "Start", dice.pick(_AUTHORS), time)

    last_changes = {}
    for step, changed in enumerate(plan):
        touched = dice.sample(modules, dice.between(1, 3))
        if changed:
            changed.meaning = 1 - changed.meaning
            if changed not in touched:
                touched[dice.below(len(touched))] = changed
        for module in touched:
            module.reword(dice)
        if obstacles >= 2 and step == renamed_at:
            script = later_script
        if obstacles >= 3 and step == moved_at:
            package = later_package
        time += dice.between(600, 90_000)
        tree = _tree(modules, script, package, step not in unstartable)
        subject = f"{dice.pick(_SUBJECTS)} {touched[0].command.name}"
        commit = repository.commit(tree, subject, dice.pick(_AUTHORS), time)
        if changed:
            last_changes[changed.command.name] = commit
    return repository, script, last_changes


def _unstartable_steps(dice: Dice, plan: Sequence[_Module | None]) -> set[int]:
    """Choose stretches that spare the tip, every change of meaning and the commit before it."""
    starts = dice.sample(range(len(plan)), len(plan) // 12)
    return {
        step
        for start in starts
        for step in range(start, min(start + dice.between(2, 4), len(plan) - 1))
        if not plan[step] and not plan[step + 1]
    }


def _tree(modules: Sequence[_Module], script: str, package: str, starts: bool) -> dict[str, str]:
    names = ", ".join(sorted(module.command.name for module in modules))
    return {
        "README.md": f"Run it with `python3 {script} COMMAND ARGUMENT`.\n\nCommands: {names}.\n",
        script: _SCRIPT.format(package=package, closing=")" if starts else ""),
        **{f"{package}/{module.command.name}.py": module.source for module in modules},
    }
