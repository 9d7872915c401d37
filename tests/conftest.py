import signal

from quick.plugin import LeftOut, Quick

# Started with `&`, the tests would hand an ignored SIGINT to every command that they mean to interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out tests that need a network or a browser")


def pytest_configure(config):
    if config.getoption("quick"):
        config.pluginmanager.register(LeftOut())
        if not config.getoption("numprocesses"):  # xdist clears it in its workers
            config.pluginmanager.register(Quick())
