"""What `Desktop` and the code for one system share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from gpuwatch.desktop.icons import IconState
from gpuwatch.desktop.menu import Action, Command, Item, Verb
from gpuwatch.desktop.outbox import Outbox

ELSEWHERE = "`gpuwatch status` shows the findings."
BALLOONS = "No buttons: Windows did not take a toast, so balloons stand in. The log says why."


@dataclass(frozen=True)
class TrayView:
    """All that a tray draws. It is replaced whole, so other threads read it without a lock."""

    icon: IconState = IconState.UNKNOWN
    headline: str = "Starting"
    menu: tuple[Item, ...] = (Item("Starting"), Item("Quit", Command(Verb.QUIT)))


@dataclass
class DesktopState:
    """What should be on the screen. A backend reads it from its own threads, and answers through the callbacks."""

    act: Callable[[Action], None]
    limits_changed: Callable[[], None]
    view: TrayView = TrayView()
    outbox: Outbox = field(default_factory=Outbox)
    has_icon: bool = False  # a backend sets it while a panel holds the icon


class Backend(Protocol):
    """Shows a `DesktopState` on one kind of desktop. No method waits for the desktop, which may hang."""

    def start(self) -> None:
        """Starts its threads."""

    def wake(self) -> None:
        """Has its threads show what has changed in the state."""

    def limits(self) -> tuple[str, ...]:
        """What this desktop lacks at present, as sentences."""

    def stop(self) -> None:
        """Takes the icon down and lets its threads end."""
