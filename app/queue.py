"""The Celery application, and the sending of tasks by name."""

import structlog
from celery import Celery

log = structlog.get_logger()


def queue_name(pool: str) -> str:
    return f"autopilot.{pool}"


class Queue:
    def __init__(self, redis_url: str) -> None:
        self.celery = Celery("autopilot", set_as_current=False, include=["tasks.steps", "tasks.lifecycle"])
        # Delivery is at most once, and the leases and the rescuer make work durable. Late acknowledgement
        # would copy any task that outlives the visibility timeout, and kill workers when Redis restarts.
        self.celery.conf.update(
            broker_url=redis_url.replace("unix://", "redis+socket://", 1),
            broker_transport_options={
                "ack_emulation": False,
                "socket_timeout": 10,
                "socket_connect_timeout": 2,
            },
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            task_acks_late=False,
            task_ignore_result=True,
            task_publish_retry=False,
            task_default_queue=queue_name("default"),
            worker_prefetch_multiplier=1,
            worker_disable_prefetch=True,
            worker_send_task_events=True,
            worker_hijack_root_logger=False,
            worker_redirect_stdouts=False,
        )

    def send(self, pool: str, session_id: str, task: str) -> None:
        """Send "NAME ARGUMENT...", unless it is empty. If that fails, the rescuer sends it later."""
        if not task:
            return
        name, *arguments = task.split()
        try:
            self.celery.send_task(
                f"autopilot.{name}", (session_id, *arguments), queue=queue_name(pool), ignore_result=True
            )
        except Exception as error:
            log.warning("send_failed", session_id=session_id, task=task, cause=str(error))
