FROM node:26-bookworm-slim AS node

FROM python:3.15-slim-bookworm

RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap ca-certificates curl git make ripgrep \
    && rm -rf /var/lib/apt/lists/*

COPY --from=node /usr/local/bin/node /usr/local/bin/node
COPY --from=node /usr/local/lib/node_modules/npm /usr/local/lib/node_modules/npm
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
    && ln -s ../lib/node_modules/npm/bin/npx-cli.js /usr/local/bin/npx

# The service's environment stays off PATH, so that `python` in a check is not the service's.
RUN --mount=target=/source \
    python -m venv /opt/autopilot \
    && /opt/autopilot/bin/pip install --no-cache-dir -c /source/requirements.txt /source \
    && ln -s /opt/autopilot/bin/autopilot /usr/local/bin/autopilot
COPY scripts/agent_commands.py scripts/worker_health.py /opt/autopilot/

# Outside the home folder, where a volume would hide the agents of a newer image.
ENV XDG_CACHE_HOME=/opt/cache
RUN /opt/autopilot/bin/python -I /opt/autopilot/agent_commands.py /usr/local/bin \
    && rm -rf /root/.npm

# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 1000 --create-home autopilot \
    && install -d -o autopilot -g autopilot -m 700 /var/lib/autopilot /workspaces \
    && chown autopilot /opt/cache

USER autopilot
WORKDIR /var/lib/autopilot
ENV AUTOPILOT_HOME=/var/lib/autopilot LANG=C.UTF-8
EXPOSE 8642 8643
CMD ["autopilot", "--help"]
