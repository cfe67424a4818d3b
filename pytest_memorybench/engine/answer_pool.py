"""The threads on which answers are written and judged, while the next searches go on."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class AnswerPool:
    """Runs model calls on a pool of threads, and the scoring of their replies on another."""

    def __init__(self, concurrency: int) -> None:
        # Enough queued work that no call slot idles while the next history is searched.
        self.depth = 4 * concurrency
        # More threads than calls, so that a call can start while another's answer is being scored.
        self._threads = ThreadPoolExecutor(concurrency * 3 // 2, thread_name_prefix="memorybench-answer")
        # The first score waits seconds for NLTK and the similarity model to load.
        self._finishing = ThreadPoolExecutor(2, thread_name_prefix="memorybench-score")
        self._lock = threading.Lock()
        # Tasks that are waiting or in flight.
        self.backlog = 0

    def submit(self, call_models: Callable[[], _Item], finish: Callable[[_Item], _Result]) -> Future[_Result]:
        """Run a task in two parts. The second has threads of its own, so that slow scoring holds up no model call."""
        future: Future[_Result] = Future()

        def conclude(called: Future[_Item]) -> None:
            try:
                future.set_result(finish(called.result()))
            except BaseException as error:
                future.set_exception(error)

        self._count(1)
        future.add_done_callback(lambda _: self._count(-1))
        self._threads.submit(call_models).add_done_callback(
            lambda called: future.cancel() if called.cancelled() else self._finishing.submit(conclude, called)
        )
        return future

    def map(self, task: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
        """Run `task` on each item and yield the results in order, a few in memory at a time. Closes the pool."""
        waiting: deque[Future[_Result]] = deque()
        try:
            for item in items:
                waiting.append(self._threads.submit(task, item))
                if len(waiting) > self.depth:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            self.close(cancel=True)

    def close(self, cancel: bool) -> None:
        """Wait for the tasks. With `cancel`, drop those not yet started: the ones in flight are paid for."""
        self._threads.shutdown(cancel_futures=cancel)
        self._finishing.shutdown()

    def _count(self, change: int) -> None:
        with self._lock:
            self.backlog += change
