"""One seeded run: users at work, faults paced by their progress, then the checker."""

import threading
from concurrent.futures import ThreadPoolExecutor
from random import Random

from tests.chaos import cast
from tests.chaos.belongings import FILES, Belongings
from tests.chaos.checker import breaches, breaches_of_files
from tests.chaos.families import Cast, Splitter
from tests.chaos.users import User
from tests.support.waiting import eventually


def jobs_for(turns, goals, splitters, random):
    """A number is a batch of that many turns, and 0 a goal."""
    jobs = [0] * goals + splitters
    while turns:
        jobs.append(min(turns, random.choice([1, 1, 2, 3])))
        turns -= jobs[-1]
    random.shuffle(jobs)
    return jobs


def play(
    service, seed, turns, goals, faults=(), users=12, slowest_s=3.0, patience_s=120, belongings=None, splits=0
):
    """`faults` are callables. The list `belongings` gets each folder's. Returns the sessions and breaches."""
    random = Random(seed)
    actors = Cast(Random(seed), cast.replies(Random(seed), slowest_s))
    script = service.script(**actors.replies())
    splitters = [
        Splitter(service, Random(seed + it), patience_s, actors, it % 3 == 0) for it in range(splits)
    ]
    sessions = []
    for number in range(users):  # the first two share a folder
        folder = sessions[0].folder if number == 1 else None
        sessions.append(service.session(FILES, folder, checks=["true"] if number % 4 == 0 else []))
    owned = {
        session.folder: Belongings(session.folder, Random(random.random()), has_large_file=number % 3 == 0)
        for number, session in enumerate(sessions)
    }
    if belongings is not None:
        belongings += owned.values()
    people = [  # those who share a folder cannot tell when it is quiet, so only a fault has them write
        User(service, each, Random(random.random()), patience_s, owned[each.folder] if number > 1 else None)
        for number, each in enumerate(sessions)
    ]
    jobs = jobs_for(turns, goals, splitters, random)
    total, pace = len(jobs), threading.Condition()
    allowed = total // (len(faults) + 1)  # jobs are let out in step with the faults, so that each meets work

    def work(user):
        while not user.diary.stuck:
            with pace:
                pace.wait_for(lambda: not jobs or total - len(jobs) < allowed)
                if not jobs:
                    return
                job = jobs.pop()
                pace.notify_all()
            if isinstance(job, Splitter):
                job.pursue()
                continue
            user.send_turns(job) if job else user.pursue_goal()
            user.look_at_the_folder()

    with ThreadPoolExecutor(users) as pool:
        working = [pool.submit(work, user) for user in people]
        try:
            for number, fault in enumerate(faults, 2):
                with pace:
                    while total - len(jobs) < allowed and not all(each.done() for each in working):
                        pace.wait(1)
                    allowed = total * number // (len(faults) + 1)
                    pace.notify_all()
                threading.Event().wait(0.2 + random.random() * 0.6)
                fault()
        finally:
            with pace:
                allowed = total
                pace.notify_all()
    for each in working:
        each.result()

    eventually(lambda: people[0].call("GET", f"{sessions[0].path}/frames?after={2**40}"))
    emptied, found = any(fault.__name__ == "empty_redis" for fault in faults), []
    for user in people:
        user.leave(user.session.frames()[-1]["seq"] if user.diary.turns or user.diary.goals else 0)
        own = [
            *breaches(user.session, user.diary, script.runs, emptied),
            *breaches_of_files(user, owned[user.session.folder]),
        ]
        found += [f"{user.session.id}: {each}" for each in own]
    for each in (it for it in splitters if it.goal):
        found += [f"{each.session.id}: {breach}" for breach in each.breaches(script.runs, emptied)]
    return sessions, found
