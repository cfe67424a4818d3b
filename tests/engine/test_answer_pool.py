import threading

import pytest

from pytest_memorybench.engine.answer_pool import AnswerPool


def test_model_calls_go_on_while_scoring_is_held_up():
    pool, called, loaded = AnswerPool(1), threading.Semaphore(0), threading.Event()
    futures = [pool.submit(called.release, lambda _, n=n: loaded.wait(30) and n) for n in range(20)]
    assert all(called.acquire(timeout=10) for _ in futures) and pool.backlog == 20
    loaded.set()
    pool.close(cancel=True)
    assert [future.result(0) for future in futures] == list(range(20)) and pool.backlog == 0


def test_an_error_of_either_part_reaches_the_caller():
    pool = AnswerPool(1)
    for future in (pool.submit(lambda: 1 / 0, str), pool.submit(int, lambda zero: 1 / zero)):
        with pytest.raises(ZeroDivisionError):
            future.result(10)
    pool.close(cancel=False)
