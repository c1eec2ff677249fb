# The whole pipeline on one machine, with a simulated feed. See docs/deployment.md.
name: gridsieve

x-gridsieve: &gridsieve
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-settings: &settings
  GRIDSIEVE_KAFKA__BROKERS: kafka:19092
  GRIDSIEVE_REDIS__HOST: redis
  GRIDSIEVE_REDIS__PORT: "6379"
  GRIDSIEVE_LIVE__TOPOLOGY: /data/day/topology.csv

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    stop_grace_period: 60s
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LISTENERS: INTERNAL://0.0.0.0:19092,HOST://0.0.0.0:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: "4"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 30s
      retries: 4
      start_period: 60s

  redis:
    image: redis:7.4-alpine
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    restart: unless-stopped
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      # While it reads its data back, Redis answers LOADING.
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]
      interval: 5s
      timeout: 5s
      retries: 5
      start_period: 60s

  simulate:
    <<: *gridsieve
    # labels.csv is written last, so a day without it was interrupted. One without dga.csv is an older release's.
    command:
      - sh
      - -c
      - >-
        test -f /data/day/labels.csv -a -f /data/day/dga.csv ||
        { rm -rf /data/day && gridsieve simulate --out /data/day --faults ${FEED_FAULTS:-100}; }
    restart: "no"
    volumes: ["day:/data"]

  workers:
    <<: *gridsieve
    command: [gridsieve, run, --workers, "${WORKERS:-1}"]
    restart: unless-stopped
    stop_grace_period: 30s
    ports: ["127.0.0.1:9464:9464"]
    volumes: ["day:/data:ro"]
    environment:
      <<: *settings
      GRIDSIEVE_LIVE__HTTP_HOST: 0.0.0.0
      GRIDSIEVE_LIVE__HTTP_PORT: "9464"
    depends_on:
      kafka: {condition: service_healthy}
      redis: {condition: service_healthy}
      simulate: {condition: service_completed_successfully}
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:9464/health", timeout=5)
      interval: 10s
      timeout: 10s
      retries: 3
      start_period: 90s

  feed:
    <<: *gridsieve
    command: >-
      gridsieve ingest /data/day/recordings --dga /data/day/dga.csv --pd /data/day/pd --speed ${FEED_SPEED:-120}
    restart: on-failure:5
    volumes: ["day:/data:ro"]
    environment: *settings
    depends_on:
      workers: {condition: service_healthy}

  dashboard:
    <<: *gridsieve
    # In a container it listens off loopback, so it needs a token: docker compose exec dashboard cat /dashboard/token
    command:
      - sh
      - -c
      - >-
        test -s /dashboard/token ||
        (umask 077 && python -c 'import secrets; print(secrets.token_urlsafe())' > /dashboard/token);
        GRIDSIEVE_DASHBOARD__TOKEN=$$(cat /dashboard/token) exec gridsieve dashboard
    restart: unless-stopped
    ports: ["127.0.0.1:8470:8470"]
    volumes: ["day:/data:ro", "dashboard:/dashboard"]
    environment:
      <<: *settings
      GRIDSIEVE_DASHBOARD__HOST: 0.0.0.0
      GRIDSIEVE_DASHBOARD__PORT: "8470"
      GRIDSIEVE_DASHBOARD__CORRECTIONS: /dashboard/corrections
    depends_on:
      workers: {condition: service_healthy}
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8470/health", timeout=5)
      interval: 10s
      timeout: 10s
      retries: 3
      start_period: 30s

  alertmanager:
    image: prom/alertmanager:v0.25.0
    command: [--config.file=/etc/alertmanager/alertmanager.yml, --storage.path=/alertmanager, --cluster.listen-address=]
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["./examples/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro", "alertmanager:/alertmanager"]

  notify:
    <<: *gridsieve
    command: [gridsieve, notify]
    restart: unless-stopped
    stop_grace_period: 30s
    environment:
      <<: *settings
      GRIDSIEVE_ALERTMANAGER__URL: http://alertmanager:9093
    depends_on:
      kafka: {condition: service_healthy}
      alertmanager: {condition: service_started}

volumes:
  kafka:
  redis:
  day:
  dashboard:
  alertmanager:
