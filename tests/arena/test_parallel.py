import signal
import threading
import time
from pathlib import Path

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


def test_memory_that_the_workers_freed_goes_back_to_the_system():
    def resident_megabytes():
        return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) / 1024

    def keep_a_few(_):
        """What is kept lies all over 100 MB of heap, so the heap cannot simply shrink."""
        return [b"x" * 50_000 for _ in range(2_000)][::-100]

    before = resident_megabytes()
    kept = in_order(keep_a_few, range(1), 1, lambda: None)
    assert len(kept[0]) == 20
    assert resident_megabytes() - before < 30
