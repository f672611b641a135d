import threading

from oclnb.widgets.panels.kernel.saving import SaveWatcher
from tests.support.waiting import wait_until


def test_a_watcher_can_stop_itself_and_start_again(tmp_path):
    file, threads = tmp_path / "k.cl", []
    file.touch()

    def saved():
        watcher.close()
        threads.append(threading.current_thread())

    watcher = SaveWatcher(lambda: [str(file)], saved)
    for count in (1, 2):
        watcher.switch(True)
        wait_until(lambda count=count: len(threads) == count and not threads[-1].is_alive())
