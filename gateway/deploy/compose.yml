# Hapax in front of a ClickHouse server. From an unpacked release's top folder:
#   CLICKHOUSE_PASSWORD=... docker compose -f deploy/compose.yml up
# Log in as hapax with that password. This file has not been run with a container engine.
services:
  clickhouse:
    image: clickhouse/clickhouse-server:26.7
    environment:
      CLICKHOUSE_USER: hapax
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?choose a password for the account hapax}
      CLICKHOUSE_DEFAULT_ACCESS_MANAGEMENT: "1"
    volumes:
      - clickhouse:/var/lib/clickhouse
    ulimits:
      nofile: 262144
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8123/ping"]
      interval: 5s
      retries: 24
    restart: unless-stopped

  gateway:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      HAPAX_CLICKHOUSE: http://clickhouse:8123
      HAPAX_CLICKHOUSE_USER: hapax
      HAPAX_CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD}
    ports:
      - 127.0.0.1:8124:8124
    volumes:
      - keys:/var/lib/hapax
    depends_on:
      clickhouse:
        condition: service_healthy
    # Time for the requests in progress and the last checkpoints.
    stop_grace_period: 90s
    restart: unless-stopped

volumes:
  clickhouse:
  keys:
