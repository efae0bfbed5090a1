import time


def eventually(condition, timeout=90, what=None):
    """The condition's first true value."""
    deadline, pause = time.monotonic() + timeout, 0.01
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not so after {timeout} s: {what or condition}")
        time.sleep(pause := min(pause * 1.3, 0.15))
    return value
