"""Results by test, from runners that are started by a command which we may not change.

`hooks` puts the folders python/, node/ and shell/ in a check's way. Their readers run inside the check, and
each start of a runner writes a journal there. `reports` reads the journals, and any JUnit XML, afterwards.

A journal is a file of JSON lines, named TIME-PID.RUNNER:

    {"start": {"version": "9.2.0", "installed": "3f2a", "selected": false}}
    {"file": "tests/test_calc.py", "name": "test_add", "status": "failed", "message": "assert -1 == 3"}
    {"end": "complete"}

A runner's own child processes may add a start and an end each. A start without an end has vanished.
While a runner is being read, the hooks are out of its environment, so whatever its tests start is left alone.
"""
