import time


def eventually(condition, timeout=30, what=None):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not so after {timeout} s: {what or condition}")
        time.sleep(0.02)
    return value
