"""The service starts, though the embedded Redis cannot read its data."""

from tests.support.cli import Shell
from tests.support.mishaps import started_run
from tests.support.waiting import eventually


def zero_the_tail(service):
    (file,) = service.home.path.glob("redis/*/*.incr.aof")
    with file.open("ab") as records:
        records.write(bytes(4096))


def test_damage_found_at_a_start_is_named_by_doctor_and_counts_as_lost_data(service):
    _, _, session, started = started_run(service)
    queued = session.send("Next.")
    service.stop()
    zero_the_tail(service)
    assert "is damaged" in " ".join(Shell(service)("doctor", expect=1).split())

    service.start()

    assert [service.finished(each)["outcome"] for each in (started, queued)] == ["human", "done"]
    assert "redis-damaged-" in service.log()


def test_damage_found_when_redis_restarts_counts_as_lost_data(service):
    session = service.session()
    session.run()
    zero_the_tail(service)
    service.processes("redis")[0].kill()

    eventually(lambda: "redis-damaged-" in service.log())

    assert session.run()["outcome"] == "done"
    assert session.frames("stream_gap")
