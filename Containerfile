# The arena with every suite, as an A2A server. docs/how-to/machines.md has the options that a container needs.
ARG BASE=debian:12-slim
FROM $BASE

# One of the extras in pyproject.toml. The entry point needs a2a or all.
ARG EXTRA=a2a

COPY . /opt/netfault-arena
RUN PIP_NO_CACHE_DIR=1 /opt/netfault-arena/scripts/install-for-all --extra "$EXTRA" \
    && apt-get clean && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 arena \
    && install -d -o arena -g arena /home/arena/runs

USER arena
WORKDIR /home/arena
EXPOSE 9999
# AgentBeats adds --host, --port and --card-url, and a later --host wins.
ENTRYPOINT ["arena", "serve", "a2a", "--host", "0.0.0.0"]
