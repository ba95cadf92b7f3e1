# Made-up sensors, from Kafka to a dashboard and an alert. See docs/deploy.md.
#   export GRAFANA_PASSWORD=$(openssl rand -hex 12) && docker compose up --build
name: streamguard

x-streamguard: &streamguard
  build: .
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  restart: unless-stopped

x-probe: &probe
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 30s

services:
  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:9092,HOST://:29092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,HOST://127.0.0.1:29092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    ports: ["127.0.0.1:29092:29092"]
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck:
      <<: *probe
      # Healthy means that the source topic exists, as streamguard creates no topic that it only reads.
      test: >-
        /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --create --if-not-exists
        --topic sensors --partitions 3

  simulator:
    <<: *streamguard
    command: [simulate, --live, --sensors=12, --interval=5s, --history=2h, "--output=kafka://kafka:9092/sensors"]
    depends_on:
      kafka: {condition: service_healthy}
    healthcheck:
      disable: true  # it serves nothing; if it stops, StreamguardInputStopped fires

  streamguard:
    <<: *streamguard
    command:
      - run
      - kafka://kafka:9092/sensors
      - --consumer-group=streamguard
      - --output=kafka://kafka:9092/judged
      - --events=kafka://kafka:9092/events
      - --rejects=/data/rejects.jsonl
      - --treat=impute
      - --reports=/data/reports
      - --report-every=10m
      - --metrics=0.0.0.0:9464
    ports: ["127.0.0.1:9464:9464"]
    volumes: [streamguard:/data]
    stop_grace_period: 1m
    depends_on:
      kafka: {condition: service_healthy}
    healthcheck: *probe  # the image's own check of /healthz

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: [./deploy/prometheus:/etc/prometheus:ro, prometheus:/prometheus]
    healthcheck:
      <<: *probe
      test: wget -q --spider http://127.0.0.1:9090/-/ready

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    ports: ["127.0.0.1:9093:9093"]
    volumes: [./deploy/alertmanager:/etc/alertmanager:ro, alertmanager:/alertmanager]
    healthcheck:
      <<: *probe
      test: wget -q --spider http://127.0.0.1:9093/-/ready

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana's admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *probe
      test: wget -q -O /dev/null http://127.0.0.1:3000/api/health

volumes:
  kafka:
  streamguard:
  prometheus:
  alertmanager:
  grafana:
