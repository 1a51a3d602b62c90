# Tempo 2.10 as one process. The `init` service fills in each value that follows the retention: see stack/configs.py.
server:
  http_listen_port: 3200
  log_level: warn
  # With max_send_msg_size below, these bound the largest trace that can be read.
  grpc_server_max_recv_msg_size: 104857600
  grpc_server_max_send_msg_size: 104857600

distributor:
  max_attribute_bytes: 2048
  receivers:
    otlp:
      protocols:
        http:
          endpoint: 0.0.0.0:4318

ingester:
  max_block_duration: 2m # History cannot be searched until its block is flushed.

querier:
  frontend_worker:
    grpc_client_config:
      max_send_msg_size: 104857600

# A time range that is longer than the retention shows what there is, and is not refused.
query_frontend:
  search:
    max_duration: 0s
  metrics:
    max_duration: 0s

compactor:
  compaction:
    block_retention: ${retention}
    # A span shows until its block's newest span expires, and blocks that end within one window are merged.
    compaction_window: ${compaction_window}
    compacted_block_retention: 10m # How long an expired block stays on disk.

# Traces Drilldown draws from a second copy of the spans, which the local-blocks processor keeps when it is on.
metrics_generator:
  metrics_ingestion_time_range_slack: ${oldest_accepted}
  processor:
    local_blocks:
      filter_server_spans: false # An agent has no server spans.
      flush_to_storage: true
  storage:
    path: /var/tempo/generator/wal
  traces_storage:
    path: /var/tempo/generator/traces
    ingestion_time_range_slack: ${oldest_accepted}

storage:
  trace:
    backend: local
    blocklist_poll: 15s # A flushed block of history cannot be found until the next poll.
    local:
      path: /var/tempo/blocks
    wal:
      path: /var/tempo/wal
      # Spans older than this are filed under the present, where a search at their own time misses them.
      ingestion_time_range_slack: ${oldest_accepted}

# Tempo answers with success and drops the spans that are over the first two limits.
overrides:
  defaults:
    global:
      max_bytes_per_trace: 0
    ingestion:
      max_traces_per_user: 100000
      rate_limit_bytes: 15000000
      burst_size_bytes: 20000000
    metrics_generator:
      processors: ${span_processors}

usage_report:
  reporting_enabled: false
