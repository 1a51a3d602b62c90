# The Grafana stack. `docker compose up` starts it and says how to sign in; docs/grafana.md has the variables.
name: agenttrail

x-retention: &retention ${AGENTTRAIL_RETENTION:-}
x-drilldown: &drilldown ${AGENTTRAIL_DRILLDOWN:-}
x-prices: &prices ${AGENTTRAIL_PRICES:-}
x-grafana-url: &grafana-url ${AGENTTRAIL_GRAFANA_URL:-http://127.0.0.1:${AGENTTRAIL_GRAFANA_PORT:-13000}}
x-public-url: &public-url ${AGENTTRAIL_PUBLIC_URL:-http://127.0.0.1:${AGENTTRAIL_STACK_PORT:-14318}}
x-viewer-url: &viewer-url ${AGENTTRAIL_VIEWER_URL:-${AGENTTRAIL_PUBLIC_URL:-http://127.0.0.1:${AGENTTRAIL_STACK_PORT:-14318}}}

# Docker hands its own proxy settings to every container.
x-no-proxy: &no-proxy
  NO_PROXY: 127.0.0.1,localhost,grafana,loki,tempo,prometheus
  no_proxy: 127.0.0.1,localhost,grafana,loki,tempo,prometheus

x-build: &build
  context: .
  dockerfile: deploy/Dockerfile

x-service: &service
  restart: unless-stopped
  depends_on:
    init:
      condition: service_completed_successfully
      restart: true
  labels: &labels # A change makes Compose replace the container, which then reads its new config.
    agenttrail.retention: *retention
    agenttrail.drilldown: *drilldown
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "3" }

services:
  # Generates the secrets once, and writes each service's config to a volume that no other service sees.
  init:
    build: *build
    command: [stack-init, /config]
    network_mode: none
    environment:
      AGENTTRAIL_RETENTION: *retention
      AGENTTRAIL_PRICES: *prices # The store takes other prices as a reason to have everything sent again.
      AGENTTRAIL_GRAFANA_URL: *grafana-url
      AGENTTRAIL_PUBLIC_URL: *public-url
      AGENTTRAIL_VIEWER_URL: *viewer-url
      AGENTTRAIL_DRILLDOWN: *drilldown
      AGENTTRAIL_WEBHOOK_URL: ${AGENTTRAIL_WEBHOOK_URL:-} # Only to refuse one that cannot work.
    volumes:
      - collector-data:/data
      - loki-config:/config/loki
      - tempo-config:/config/tempo
      - prometheus-config:/config/prometheus
      - grafana-provisioning:/config/provisioning
      - grafana-dashboards:/config/dashboards

  collector:
    <<: *service
    build: *build
    hostname: collector
    init: true
    environment:
      <<: *no-proxy
      AGENTTRAIL_GRAFANA_URL: *grafana-url
      AGENTTRAIL_PUBLIC_URL: *public-url
      AGENTTRAIL_PRICES: *prices
      AGENTTRAIL_EXPORT_TEXT: ${AGENTTRAIL_EXPORT_TEXT:-}
      AGENTTRAIL_WEBHOOK_URL: ${AGENTTRAIL_WEBHOOK_URL:-}
      AGENTTRAIL_LOKI_URL: http://loki:3100
      AGENTTRAIL_TEMPO_URL: http://tempo:4318
    ports:
      - ${AGENTTRAIL_STACK_LISTEN:-127.0.0.1}:${AGENTTRAIL_STACK_PORT:-14318}:4318
      - ${AGENTTRAIL_STACK_LISTEN:-127.0.0.1}:${AGENTTRAIL_STACK_GRPC_PORT:-14317}:4317
    networks: [default, agents]
    volumes:
      - collector-data:/data

  loki:
    <<: *service
    image: grafana/loki:3.7.6
    command: [-config.file=/etc/agenttrail/loki.yaml]
    stop_grace_period: 1m
    volumes:
      - loki-config:/etc/agenttrail:ro,nocopy
      - loki-data:/loki

  tempo:
    <<: *service
    image: grafana/tempo:2.10.8 # 3.0 has another config format, and can delete history that it has yet to store.
    command: [-config.file=/etc/agenttrail/tempo.yaml]
    stop_grace_period: 1m # It has acknowledged spans that are only in memory.
    volumes:
      - tempo-config:/etc/agenttrail:ro,nocopy
      - tempo-data:/var/tempo

  prometheus:
    <<: *service
    image: prom/prometheus:v3.14.0
    command: ["@/etc/agenttrail/prometheus.flags"]
    volumes:
      - prometheus-config:/etc/agenttrail:ro,nocopy
      - prometheus-data:/prometheus

  grafana:
    <<: *service
    image: grafana/grafana:13.2.3
    labels:
      <<: *labels
      agenttrail.viewer-url: *viewer-url # It reads its links only when it starts.
    environment:
      <<: *no-proxy
      AGENTTRAIL_WEBHOOK_URL: ${AGENTTRAIL_WEBHOOK_URL:-http://127.0.0.1:9/unset} # An empty one stops Grafana.
      GF_PATHS_CONFIG: /etc/grafana/provisioning/grafana.ini
      GF_SERVER_ROOT_URL: *grafana-url
      GF_SECURITY_ADMIN_PASSWORD__FILE: /etc/grafana/provisioning/admin-password
      GF_AUTH_ANONYMOUS_ENABLED: "false"
      GF_USERS_ALLOW_SIGN_UP: "false"
      GF_AUTH_LOGIN_COOKIE_NAME: agenttrail_grafana # Cookies ignore the port, and there may be another Grafana here.
      GF_DASHBOARDS_MIN_REFRESH_INTERVAL: 500ms
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/fleet.json
      GF_LOG_LEVEL: warn
      # Nothing phones home. deploy/grafana.ini also keeps it from downloading plugins unasked.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
    ports:
      - ${AGENTTRAIL_STACK_LISTEN:-127.0.0.1}:${AGENTTRAIL_GRAFANA_PORT:-13000}:3000
    volumes:
      - grafana-provisioning:/etc/grafana/provisioning:ro,nocopy
      - grafana-data:/var/lib/grafana
      - grafana-dashboards:/var/lib/grafana/dashboards:ro,nocopy

networks:
  # For agents' containers. It reaches only the collector: Loki, Tempo and Prometheus have no login.
  agents:

volumes:
  collector-data:
  loki-data:
  tempo-data:
  prometheus-data:
  grafana-data:
  loki-config:
  tempo-config:
  prometheus-config:
  grafana-provisioning:
  grafana-dashboards:
