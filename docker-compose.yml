# Copy .env.example to .env and fill it in, then: docker compose up --build --wait
name: autopilot

x-unprivileged: &unprivileged
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-often: &often
  interval: 5s
  timeout: 5s
  retries: 6
  start_period: 60s

x-variables: &variables
  HOME: /home/autopilot
  AUTOPILOT_HOME: /var/lib/autopilot
  AUTOPILOT_TOKEN: ${AUTOPILOT_TOKEN:?set it in .env, for example to the output of openssl rand -hex 32}
  AUTOPILOT_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  AUTOPILOT_DATABASE_URL: postgresql://autopilot:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/autopilot
  AUTOPILOT_HOST: 0.0.0.0
  AUTOPILOT_WORKSPACE_ROOTS: /workspaces
  AUTOPILOT_POOLS: default

x-settings: &settings ${SETTINGS_FILE:-/dev/null}:/var/lib/autopilot/autopilot.toml:ro

x-autopilot: &autopilot
  <<: *unprivileged
  build: .
  user: autopilot
  init: true
  environment: *variables
  depends_on:
    redis: {condition: service_healthy}
    migrate: {condition: service_completed_successfully}

x-worker: &worker
  <<: *autopilot
  command: [autopilot, worker]
  env_file: [{path: .env, required: false}]
  # Docker's defaults forbid the user namespace and the /proc mount that the sandbox makes.
  security_opt: ["no-new-privileges:true", seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
  stop_grace_period: 30s # longer than shutdown_grace_s, so that a worker can hand its turns over
  healthcheck:
    test: [CMD, /opt/autopilot/bin/python, -I, /opt/autopilot/worker_health.py]
    interval: 30s
    timeout: 20s
    start_period: 60s

services:
  redis:
    <<: *unprivileged
    image: redis:8-alpine
    user: redis
    command:
      - redis-server
      - --bind
      - 0.0.0.0
      - --port
      - "6379"
      - --requirepass
      - ${REDIS_PASSWORD:?set it in .env}
      - --dir
      - /data
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    volumes: ["redis:/data"]
    healthcheck:
      <<: *often
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]

  postgres:
    <<: *unprivileged
    image: postgres:17-alpine
    user: postgres
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: autopilot
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      POSTGRES_DB: autopilot
      PGDATA: /var/lib/postgresql/data
      PGPORT: "5432"
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *often
      # Over TCP, which the image opens only once the database is made.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, autopilot]

  migrate:
    <<: *autopilot
    command: [autopilot, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  # It sees the default pool's folders and keys, to refuse a bad session at once.
  web:
    <<: *autopilot
    command: [autopilot, web, --port, "8642"]
    env_file: [{path: .env, required: false}]
    ports: ["${PUBLISH_ADDRESS:-127.0.0.1}:${WEB_PORT:-8642}:8642"]
    volumes: [*settings, "workspaces:/workspaces:ro"]
    healthcheck:
      <<: *often
      test: [CMD, curl, -fsS, --noproxy, "*", "http://127.0.0.1:8642/readyz"]

  # Scale it with `--scale worker=N`: the workers of a pool share its volumes.
  worker:
    <<: *worker
    volumes:
      - *settings
      - sessions:/var/lib/autopilot
      - agents:/home/autopilot
      - workspaces:/workspaces

  second-worker:
    <<: *worker
    profiles: [second-pool]
    environment:
      <<: *variables
      AUTOPILOT_POOLS: second
    volumes:
      - *settings
      - second-sessions:/var/lib/autopilot
      - second-agents:/home/autopilot
      - second-workspaces:/workspaces

  flower:
    <<: *autopilot
    command: [autopilot, flower, --port, "8643"]
    ports: ["${PUBLISH_ADDRESS:-127.0.0.1}:${FLOWER_PORT:-8643}:8643"]
    healthcheck:
      <<: *often
      # Through a pipe, since any user of the host can read a command line.
      test:
        - CMD-SHELL
        - >-
          printf 'Authorization: Bearer %s' "$$AUTOPILOT_TOKEN"
          | curl -fsS --noproxy '*' -H @- http://127.0.0.1:8643/healthcheck

volumes:
  redis:
  postgres:
  sessions:
  agents:
  workspaces:
  second-sessions:
  second-agents:
  second-workspaces:
