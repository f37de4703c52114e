"""What a user sees of gpuwatch in Wine's notification area, read from the windows that are on the screen."""

import ctypes
from ctypes import wintypes

from tests.waiting import wait_for

user32 = ctypes.WinDLL("user32")
WM_GETTEXT = 0xD
SW_HIDE = 0
GWL_STYLE, TTS_BALLOON = -16, 0x40
LEFT_DOWN, LEFT_UP = 0x2, 0x4
BALLOON_DELAY = 2.5  # Wine takes two seconds to show one
MENU_CLASS = "#32768"


def _visible(window_class):
    window = None
    while window := user32.FindWindowExW(None, window, window_class, None):
        if user32.IsWindowVisible(window):
            yield window


def _box(window):
    box = wintypes.RECT()
    user32.GetWindowRect(window, ctypes.byref(box))
    return box


def _click(x, y):
    user32.SetCursorPos(x, y)
    user32.mouse_event(LEFT_DOWN, 0, 0, 0, 0)
    user32.mouse_event(LEFT_UP, 0, 0, 0, 0)


def balloon():
    """The text of the notification on the screen, without its title."""
    for window in _visible("tooltips_class32"):
        if user32.GetWindowLongW(window, GWL_STYLE) & TTS_BALLOON:
            text = ctypes.create_unicode_buffer(1024)
            user32.SendMessageW(window, WM_GETTEXT, len(text), text)
            return text.value
    return None


def close_balloon():
    for window in _visible("tooltips_class32"):
        user32.ShowWindow(window, SW_HIDE)


def console_windows():
    return list(_visible("WineConsoleClass"))


def open_menu():
    def click_the_icon():
        if not (menu := next(_visible(MENU_CLASS), None)):
            icon = wintypes.POINT(10, 10)
            user32.ClientToScreen(user32.FindWindowW("__winex11_standalone_tray", None), ctypes.byref(icon))
            _click(icon.x, icon.y)
        return menu

    return wait_for(click_the_icon, pause=1)


def choose_last(menu):
    box = _box(menu)
    _click(box.left + 40, box.bottom - 12)
