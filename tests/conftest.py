import signal

import pytest


@pytest.fixture(scope="session", autouse=True)
def programs_hear_signals():
    """Under `&` or nohup some signals are ignored. Programs inherit that, but not a handler that does nothing."""
    for number in signal.Signals:
        if number.name in ("SIGINT", "SIGHUP") and signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture
def sandbox(tmp_path):
    from tests.sandbox import Sandbox  # Linux only

    sandbox = Sandbox(tmp_path)
    yield sandbox
    sandbox.close()
