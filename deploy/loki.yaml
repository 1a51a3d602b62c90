# Loki as one process. The `init` service fills in each value that follows the retention: see stack/configs.py.
auth_enabled: false

server:
  http_listen_port: 3100
  log_level: warn
  # Pushes and answers cross an internal gRPC hop, where one over the limit fails on every retry.
  grpc_server_max_recv_msg_size: 104857600
  grpc_server_max_send_msg_size: 104857600

common:
  instance_addr: 127.0.0.1
  path_prefix: /loki
  replication_factor: 1
  ring:
    kvstore:
      store: inmemory
  storage:
    filesystem:
      chunks_directory: /loki/chunks
      rules_directory: /loki/rules

schema_config:
  configs:
    - from: "2000-01-01"
      store: tsdb
      object_store: filesystem
      schema: v13
      index:
        prefix: index_
        period: 24h

ingester:
  # A stream takes entries up to half of this behind its newest, and older ones are not searched until they are
  # flushed. So it is over twice the oldest age accepted: history arrives in any order, and shows at once.
  # It does not set how long a chunk keeps an old line: each stream has the label `day`, so a chunk is one day's.
  max_chunk_age: ${chunk_age}
  wal:
    disk_full_threshold: 0.98

limits_config:
  retention_period: ${whole_day_retention}
  max_query_lookback: ${retention}
  max_query_length: 0s # The lookback bounds a query.
  reject_old_samples: true
  reject_old_samples_max_age: ${oldest_accepted}
  creation_grace_period: 10m
  allow_structured_metadata: true
  max_line_size: 256KB
  max_line_size_truncate: true
  max_structured_metadata_size: 64KB
  max_structured_metadata_entries_count: 128
  max_label_names_per_series: 15
  max_label_value_length: 2048
  # Loki can answer 204 and still drop what is over a stream's limits, so these are out of reach.
  ingestion_rate_mb: 64
  ingestion_burst_size_mb: 128
  per_stream_rate_limit: 64MB
  per_stream_rate_limit_burst: 128MB
  max_global_streams_per_user: 0
  shard_streams:
    enabled: false # A retry must land in the stream of its first attempt.
  max_entries_limit_per_query: 5000
  max_query_series: 5000
  volume_enabled: true # Logs Drilldown opens on the volume of each service.
  # A query fails if a piece that is split off it lies wholly past the lookback, so none is split. A graph gets a
  # century and not 0, since only the splitter rounds its end up to a whole step, which holds the newest entries.
  split_queries_by_interval: 876000h
  split_instant_metric_queries_by_interval: 0s
  split_metadata_queries_by_interval: 0s

# A cached answer about the past would hide history that arrives later.
query_range:
  cache_results: false
  cache_label_results: false
  cache_series_results: false
  cache_volume_results: false
  cache_index_stats_results: false

# For the Patterns tab of Logs Drilldown.
pattern_ingester:
  enabled: ${drilldown}

compactor:
  working_directory: /loki/compactor
  retention_enabled: true
  delete_request_store: filesystem

analytics:
  reporting_enabled: false
