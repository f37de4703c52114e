"""Is gpuwatch itself able to warn?"""

from gpuwatch.model.finding import Fix, Severity
from gpuwatch.model.machine import Machine
from gpuwatch.model.status import Impairment
from gpuwatch.rules.rule import Problem, Problems, Rule


@Rule(
    "gpuwatch-impaired",
    Severity.WARNING,
    "gpuwatch cannot do all of its job",
    [Fix("See what it cannot see or do.", ("gpuwatch status",))],
    about=Impairment,
)
def gpuwatch_impaired(machine: Machine, impairment: Impairment) -> Problems:
    """The config has a mistake and is not in force, or the daemon keeps hanging or crashing."""
    yield Problem([impairment.cause], [impairment.fix], title=impairment.title)


def config_mistake(file: str, trouble: str) -> Impairment:
    """The key and the cause come first, because a menu line has room for little else."""
    cause = trouble.removeprefix(f"{file}: ")
    fix = Fix(f"Correct it in {file}. Until then that file is not in force.")
    return Impairment(f"Bad config: {cause}", f"The config is not in force: {cause} ({file})", fix)
