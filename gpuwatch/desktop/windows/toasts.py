"""Windows' own notifications, which have buttons and stay in the notification centre."""

import logging
import sys
import winreg
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from gpuwatch.desktop.backend import BALLOONS, ELSEWHERE, DesktopState
from gpuwatch.desktop.icons import IconState
from gpuwatch.desktop.toast import DETAILS, Toast
from gpuwatch.desktop.windows import toast_xml

assert sys.platform == "win32"

log = logging.getLogger(__name__)

APP_ID = "gpuwatch"
APP_KEY = rf"Software\Classes\AppUserModelId\{APP_ID}"  # the uninstallers remove it
REMEMBERED = 20  # as many as the notification centre keeps of one app
SWITCHED_OFF = f"No notifications: they are off in Windows' Settings > System > Notifications. {ELSEWHERE}"


def register() -> None:
    """Tells Windows the name and the icon to put on the toasts. Without them it may drop a toast and not say so."""
    try:
        with winreg.CreateKey(winreg.HKEY_CURRENT_USER, APP_KEY) as key:
            winreg.SetValueEx(key, "DisplayName", 0, winreg.REG_SZ, "gpuwatch")
            winreg.SetValueEx(key, "IconUri", 0, winreg.REG_SZ, str(IconState.FINE.file))
    except OSError as error:
        log.warning("Could not register for toasts: %s", error)


class Toasts:
    """Shows notifications through WinRT, and passes on the clicks on them."""

    def __init__(self, state: DesktopState) -> None:
        self.limits: tuple[str, ...] = ()
        self._state = state
        self._shown: dict[str, object] = {}  # a toast's clicks arrive only while its object lives

    def show(self, toast: Toast, fallback: Callable[[Toast], None]) -> None:
        """Shows the toast, or hands it to `fallback` if Windows will not take it."""
        try:
            self.limits = () if self._send(toast) else (SWITCHED_OFF,)
        except (ImportError, OSError, NotImplementedError) as error:
            log.warning("Could not show a toast: %s", error)
            self.limits = (BALLOONS,)
            fallback(toast)
        self._state.limits_changed()

    def _send(self, toast: Toast) -> bool:
        """Returns whether the user's settings let it through."""
        from winrt.windows.data.xml.dom import XmlDocument
        from winrt.windows.ui.notifications import NotificationSetting, ToastNotification, ToastNotificationManager

        winreg.OpenKey(winreg.HKEY_CURRENT_USER, APP_KEY).Close()  # raises until a daemon has registered
        document = XmlDocument()
        document.load_xml(toast_xml.with_buttons(toast))
        notification = ToastNotification(document)
        notification.tag, notification.group = toast_xml.tag(toast), toast_xml.GROUP
        notification.add_activated(partial(self._on_click, toast))
        notifier = ToastNotificationManager.create_toast_notifier(APP_ID)
        notifier.show(notification)
        self._shown.pop(toast.replaces, None)
        self._shown[toast.replaces] = notification
        if len(self._shown) > REMEMBERED:
            del self._shown[next(iter(self._shown))]
        with suppress(OSError):  # there is no setting until Windows has handled an app's first toast
            return bool(notifier.setting == NotificationSetting.ENABLED)
        return True

    def _on_click(self, toast: Toast, _sender: object, click: Any) -> None:
        from winrt.windows.ui.notifications import ToastActivatedEventArgs

        actions = {DETAILS: toast.page, **dict(toast.buttons)}
        if action := actions.get(click.as_(ToastActivatedEventArgs).arguments):
            self._state.act(action)
