# Three replicas that share their counters in Valkey. Envoy finds all three under the name sluice.
#
#   docker compose -f compose.yaml -f compose.replicas.yaml up
services:
  sluice:
    deploy: {replicas: 3}
    environment:
      SLUICE_REDIS_URL: redis://valkey:6379
      SLUICE_STATE_FILE: !reset null
    ports: !override ["127.0.0.1:9002-9004:9002"]
    volumes: !override ["./policy:/etc/sluice:ro"]
    depends_on:
      valkey: {condition: service_healthy}

  valkey:
    image: valkey/valkey:9.0
    command: [valkey-server, --appendonly, "yes"] # budgets must outlive a restart
    volumes: ["valkey:/data"]
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 2s
      retries: 15

volumes:
  valkey:
