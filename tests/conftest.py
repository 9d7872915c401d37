import signal

from quick.plugin import LeftOut, Quick
from warm import WarmRun

# Started with `&`, the tests would hand an ignored SIGINT to every command that they mean to interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out tests that need a network or a browser")
    parser.addoption("--cold", action="store_true", help="start each arena command in a new interpreter")


def pytest_configure(config):
    if not config.getoption("cold") and not config.getoption("numprocesses"):
        config.pluginmanager.register(WarmRun())
    if config.getoption("quick"):
        config.pluginmanager.register(LeftOut())
        if not config.getoption("numprocesses"):  # xdist clears it in its workers
            config.pluginmanager.register(Quick())
