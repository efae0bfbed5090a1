"""The Celery application of the workers and Flower. Tasks are sent by `app/live/broker.lua`."""

from celery import Celery


def make_celery(redis_url: str) -> Celery:
    celery = Celery("autopilot")
    # Delivery is at most once, and the leases and the rescuer make work durable. Late acknowledgement
    # would copy any task that outlives the visibility timeout, and kill workers when Redis restarts.
    celery.conf.update(
        broker_url=redis_url.replace("unix://", "redis+socket://", 1),
        broker_transport_options={"ack_emulation": False, "socket_timeout": 10, "socket_connect_timeout": 2},
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        task_acks_late=False,
        task_ignore_result=True,
        worker_prefetch_multiplier=1,
        worker_disable_prefetch=True,
        worker_send_task_events=True,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
    )
    return celery
