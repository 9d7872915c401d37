import signal
import threading
import time

import pytest

from arena.parallel import in_order


def test_a_signal_that_lands_on_a_worker_still_interrupts_the_wait():
    released, ended = threading.Event(), threading.Event()

    def work(job):
        time.sleep(0.05)  # until the main thread waits
        signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)
        released.wait(30)
        ended.set()

    usual = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            in_order(work, [0], 1, lambda: None)
        assert not ended.is_set()
    finally:
        released.set()
        signal.signal(signal.SIGUSR1, usual)
