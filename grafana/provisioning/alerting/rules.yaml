# Written by `make dashboards` from alerts.py.
apiVersion: 1
groups:
- name: Agents
  folder: agenttrail
  interval: 30s
  rules:
  - uid: agenttrail-error
    title: Agent error
    condition: C
    for: 0s
    noDataState: OK
    execErrState: Error
    annotations:
      summary: '{{ .Labels.agent }} ({{ .Labels.service_name }}) hit an error.'
      dashboard: '{{ externalURL }}d/agenttrail-session?var-session={{ urlquery .Labels.session_id }}&from={{ or (index .Labels
        "link_from_ms") "now-24h" }}&to=now'
      viewer: http://127.0.0.1:14318/sessions/{{ .Labels.session_key }}
    notification_settings:
      receiver: agenttrail
      group_by:
      - grafana_folder
      - alertname
      - session_key
      group_wait: 10s
      mute_time_intervals:
      - agenttrail-collector-notifies
    data:
    - refId: A
      datasourceUid: loki
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        datasource:
          type: loki
          uid: loki
        expr: ((sum by (service_name, agent, session_id, session_key) (count_over_time({kind="event"} | status="error" | event="error"
          | retried!="true" [5m])) or (last_over_time({kind="state"} | unwrap state_code [3m]) by (service_name, agent, session_id,
          session_key) == 7)) * on (session_key) group_left (link_from_ms) (topk by (session_key) (1, max_over_time({kind="state"}
          | label_format at=`{{ unixEpochMillis __timestamp__ }}` | unwrap at [65m]) by (session_key, link_from_ms)) * 0 +
          1)) or on (session_key) (sum by (service_name, agent, session_id, session_key) (count_over_time({kind="event"} |
          status="error" | event="error" | retried!="true" [5m])) or (last_over_time({kind="state"} | unwrap state_code [3m])
          by (service_name, agent, session_id, session_key) == 7))
        queryType: instant
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
  - uid: agenttrail-tool-failures
    title: Tool failure rate
    condition: C
    for: 0s
    noDataState: OK
    execErrState: Error
    annotations:
      summary: '{{ .Labels.agent }} ({{ .Labels.service_name }}) failed {{ humanizePercentage .Values.B.Value }} of its tool
        calls in 15 minutes.'
      dashboard: '{{ externalURL }}d/agenttrail-session?var-session={{ urlquery .Labels.session_id }}&from={{ or (index .Labels
        "link_from_ms") "now-24h" }}&to=now'
      viewer: http://127.0.0.1:14318/sessions/{{ .Labels.session_key }}
    notification_settings:
      receiver: agenttrail
      group_by:
      - grafana_folder
      - alertname
      - session_key
      group_wait: 10s
    data:
    - refId: A
      datasourceUid: loki
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        datasource:
          type: loki
          uid: loki
        expr: (((sum by (service_name, agent, session_id, session_key) (count_over_time({kind="event"} | event="tool_result"
          | status="error" [15m])) / sum by (service_name, agent, session_id, session_key) (count_over_time({kind="event"}
          | event="tool_result" [15m]))) and (sum by (service_name, agent, session_id, session_key) (count_over_time({kind="event"}
          | event="tool_result" [15m])) >= 10)) * on (session_key) group_left (link_from_ms) (topk by (session_key) (1, max_over_time({kind="state"}
          | label_format at=`{{ unixEpochMillis __timestamp__ }}` | unwrap at [65m]) by (session_key, link_from_ms)) * 0 +
          1)) or on (session_key) ((sum by (service_name, agent, session_id, session_key) (count_over_time({kind="event"}
          | event="tool_result" | status="error" [15m])) / sum by (service_name, agent, session_id, session_key) (count_over_time({kind="event"}
          | event="tool_result" [15m]))) and (sum by (service_name, agent, session_id, session_key) (count_over_time({kind="event"}
          | event="tool_result" [15m])) >= 10))
        queryType: instant
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0.5
  - uid: agenttrail-waiting
    title: Waiting for a person
    condition: C
    for: 0s
    noDataState: OK
    execErrState: Error
    annotations:
      summary: '{{ .Labels.agent }} ({{ .Labels.service_name }}) has waited {{ humanizeDuration .Values.B.Value }} for a person.'
      dashboard: '{{ externalURL }}d/agenttrail-session?var-session={{ urlquery .Labels.session_id }}&from={{ or (index .Labels
        "link_from_ms") "now-24h" }}&to=now'
      viewer: http://127.0.0.1:14318/sessions/{{ .Labels.session_key }}
    notification_settings:
      receiver: agenttrail
      group_by:
      - grafana_folder
      - alertname
      - session_key
      group_wait: 10s
      mute_time_intervals:
      - agenttrail-collector-notifies
    data:
    - refId: A
      datasourceUid: loki
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        datasource:
          type: loki
          uid: loki
        expr: ((last_over_time({kind="state"} | unwrap state_s [3m]) by (service_name, agent, session_id, session_key) and
          (last_over_time({kind="state"} | unwrap state_code [3m]) by (service_name, agent, session_id, session_key) == 3))
          * on (session_key) group_left (link_from_ms) (topk by (session_key) (1, max_over_time({kind="state"} | label_format
          at=`{{ unixEpochMillis __timestamp__ }}` | unwrap at [65m]) by (session_key, link_from_ms)) * 0 + 1)) or on (session_key)
          (last_over_time({kind="state"} | unwrap state_s [3m]) by (service_name, agent, session_id, session_key) and (last_over_time({kind="state"}
          | unwrap state_code [3m]) by (service_name, agent, session_id, session_key) == 3))
        queryType: instant
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 300
  - uid: agenttrail-looping
    title: Agent looping
    condition: C
    for: 0s
    noDataState: OK
    execErrState: Error
    annotations:
      summary: '{{ .Labels.agent }} ({{ .Labels.service_name }}) is repeating itself.'
      dashboard: '{{ externalURL }}d/agenttrail-session?var-session={{ urlquery .Labels.session_id }}&from={{ or (index .Labels
        "link_from_ms") "now-24h" }}&to=now'
      viewer: http://127.0.0.1:14318/sessions/{{ .Labels.session_key }}
    notification_settings:
      receiver: agenttrail
      group_by:
      - grafana_folder
      - alertname
      - session_key
      group_wait: 10s
      mute_time_intervals:
      - agenttrail-collector-notifies
    data:
    - refId: A
      datasourceUid: loki
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        datasource:
          type: loki
          uid: loki
        expr: (((last_over_time({kind="state"} | unwrap state_code [3m]) by (service_name, agent, session_id, session_key)
          == 5)) * on (session_key) group_left (link_from_ms) (topk by (session_key) (1, max_over_time({kind="state"} | label_format
          at=`{{ unixEpochMillis __timestamp__ }}` | unwrap at [65m]) by (session_key, link_from_ms)) * 0 + 1)) or on (session_key)
          ((last_over_time({kind="state"} | unwrap state_code [3m]) by (service_name, agent, session_id, session_key) == 5))
        queryType: instant
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
  - uid: agenttrail-stalled
    title: Agent stalled
    condition: C
    for: 0s
    noDataState: OK
    execErrState: Error
    annotations:
      summary: '{{ .Labels.agent }} ({{ .Labels.service_name }}) has stalled.'
      dashboard: '{{ externalURL }}d/agenttrail-session?var-session={{ urlquery .Labels.session_id }}&from={{ or (index .Labels
        "link_from_ms") "now-24h" }}&to=now'
      viewer: http://127.0.0.1:14318/sessions/{{ .Labels.session_key }}
    notification_settings:
      receiver: agenttrail
      group_by:
      - grafana_folder
      - alertname
      - session_key
      group_wait: 10s
      mute_time_intervals:
      - agenttrail-collector-notifies
    data:
    - refId: A
      datasourceUid: loki
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        datasource:
          type: loki
          uid: loki
        expr: (((last_over_time({kind="state"} | unwrap state_code [3m]) by (service_name, agent, session_id, session_key)
          == 4)) * on (session_key) group_left (link_from_ms) (topk by (session_key) (1, max_over_time({kind="state"} | label_format
          at=`{{ unixEpochMillis __timestamp__ }}` | unwrap at [65m]) by (session_key, link_from_ms)) * 0 + 1)) or on (session_key)
          ((last_over_time({kind="state"} | unwrap state_code [3m]) by (service_name, agent, session_id, session_key) == 4))
        queryType: instant
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
  - uid: agenttrail-lost
    title: Agent lost
    condition: C
    for: 0s
    noDataState: OK
    execErrState: Error
    annotations:
      summary: '{{ .Labels.agent }} ({{ .Labels.service_name }}) went away in the middle of a turn.'
      dashboard: '{{ externalURL }}d/agenttrail-session?var-session={{ urlquery .Labels.session_id }}&from={{ or (index .Labels
        "link_from_ms") "now-24h" }}&to=now'
      viewer: http://127.0.0.1:14318/sessions/{{ .Labels.session_key }}
    notification_settings:
      receiver: agenttrail
      group_by:
      - grafana_folder
      - alertname
      - session_key
      group_wait: 10s
      mute_time_intervals:
      - agenttrail-collector-notifies
    data:
    - refId: A
      datasourceUid: loki
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        datasource:
          type: loki
          uid: loki
        expr: (((last_over_time({kind="state"} | unwrap state_code [3m]) by (service_name, agent, session_id, session_key)
          == 6)) * on (session_key) group_left (link_from_ms) (topk by (session_key) (1, max_over_time({kind="state"} | label_format
          at=`{{ unixEpochMillis __timestamp__ }}` | unwrap at [65m]) by (session_key, link_from_ms)) * 0 + 1)) or on (session_key)
          ((last_over_time({kind="state"} | unwrap state_code [3m]) by (service_name, agent, session_id, session_key) == 6))
        queryType: instant
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
  - uid: agenttrail-session-spend
    title: Session spend per hour
    condition: C
    for: 0s
    noDataState: OK
    execErrState: Error
    annotations:
      summary: '{{ .Labels.agent }} ({{ .Labels.service_name }}) spent {{ printf "%.2f" .Values.B.Value }} USD in the last
        hour.'
      dashboard: '{{ externalURL }}d/agenttrail-session?var-session={{ urlquery .Labels.session_id }}&from={{ or (index .Labels
        "link_from_ms") "now-24h" }}&to=now'
      viewer: http://127.0.0.1:14318/sessions/{{ .Labels.session_key }}
    notification_settings:
      receiver: agenttrail
      group_by:
      - grafana_folder
      - alertname
      - session_key
      group_wait: 10s
    data:
    - refId: A
      datasourceUid: loki
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        datasource:
          type: loki
          uid: loki
        expr: ((sum by (service_name, agent, session_id, session_key) (sum_over_time({kind="event"} | unwrap cost_usd [1h])))
          * on (session_key) group_left (link_from_ms) (topk by (session_key) (1, max_over_time({kind="state"} | label_format
          at=`{{ unixEpochMillis __timestamp__ }}` | unwrap at [65m]) by (session_key, link_from_ms)) * 0 + 1)) or on (session_key)
          (sum by (service_name, agent, session_id, session_key) (sum_over_time({kind="event"} | unwrap cost_usd [1h])))
        queryType: instant
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 20
  - uid: agenttrail-fleet-spend
    title: Fleet spend per hour
    condition: C
    for: 0s
    noDataState: OK
    execErrState: Error
    annotations:
      summary: All agents together spent {{ printf "%.2f" .Values.B.Value }} USD in the last hour.
      dashboard: '{{ externalURL }}d/agenttrail-cost'
    notification_settings:
      receiver: agenttrail
      group_by:
      - grafana_folder
      - alertname
      - session_key
      group_wait: 10s
    data:
    - refId: A
      datasourceUid: loki
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        datasource:
          type: loki
          uid: loki
        expr: sum (sum_over_time({kind="event"} | unwrap cost_usd [1h]))
        queryType: instant
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 100
- name: Repositories
  folder: agenttrail
  interval: 30s
  rules:
  - uid: agenttrail-collision
    title: Collision
    condition: C
    for: 0s
    noDataState: OK
    execErrState: Error
    annotations:
      summary: 'Open sessions have written the same files in {{ or .Labels.repository "a folder" }}: {{ printf "%.0f" .Values.B.Value
        }}.'
      dashboard: '{{ externalURL }}d/agenttrail-fleet'
    notification_settings:
      receiver: agenttrail
      group_by:
      - grafana_folder
      - alertname
      - session_key
      group_wait: 10s
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        datasource:
          type: prometheus
          uid: prometheus
        expr: sum by (repository) (agenttrail_collisions)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
- name: Pipeline
  folder: agenttrail
  interval: 30s
  rules:
  - uid: agenttrail-silent-shipper
    title: Silent shipper
    condition: C
    for: 0s
    noDataState: OK
    execErrState: Error
    annotations:
      summary: The shipper on {{ .Labels.host }} last reported {{ humanizeDuration .Values.B.Value }} ago.
      dashboard: '{{ externalURL }}d/agenttrail-pipeline'
    notification_settings:
      receiver: agenttrail
      group_by:
      - grafana_folder
      - alertname
      - session_key
      group_wait: 10s
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        datasource:
          type: prometheus
          uid: prometheus
        expr: (time() - max by (host) (agenttrail_shipper_last_report_timestamp_seconds)) < 86400
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 300
  - uid: agenttrail-export-backlog
    title: Export backlog
    condition: C
    for: 0s
    noDataState: OK
    execErrState: Error
    annotations:
      summary: Live data has waited {{ humanizeDuration .Values.B.Value }} for the {{ .Labels.exporter }} exporter.
      dashboard: '{{ externalURL }}d/agenttrail-pipeline'
    notification_settings:
      receiver: agenttrail
      group_by:
      - grafana_folder
      - alertname
      - session_key
      group_wait: 10s
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        datasource:
          type: prometheus
          uid: prometheus
        expr: max by (exporter) (agenttrail_export_lag_seconds)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 300
  - uid: agenttrail-agenttrail-discards
    title: Data discarded by agenttrail
    condition: C
    for: 0s
    noDataState: OK
    execErrState: Error
    annotations:
      summary: 'agenttrail discarded data: {{ .Labels.reason }}.'
      dashboard: '{{ externalURL }}d/agenttrail-pipeline'
    notification_settings:
      receiver: agenttrail
      group_by:
      - grafana_folder
      - alertname
      - session_key
      group_wait: 10s
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        datasource:
          type: prometheus
          uid: prometheus
        expr: sum by (reason) ((agenttrail_dropped_total{reason!="cut"} > 0) unless (agenttrail_dropped_total{reason!="cut"}
          == last_over_time(agenttrail_dropped_total{reason!="cut"}[1d] offset 10m))) or sum by (exporter, reason) ((agenttrail_export_dropped_total{reason!="too_old"}
          > 0) unless (agenttrail_export_dropped_total{reason!="too_old"} == last_over_time(agenttrail_export_dropped_total{reason!="too_old"}[1d]
          offset 10m)))
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
  - uid: agenttrail-loki-discards
    title: Data discarded by Loki
    condition: C
    for: 0s
    noDataState: OK
    execErrState: Error
    annotations:
      summary: 'Loki discarded data: {{ .Labels.reason }}.'
      dashboard: '{{ externalURL }}d/agenttrail-pipeline'
    notification_settings:
      receiver: agenttrail
      group_by:
      - grafana_folder
      - alertname
      - session_key
      group_wait: 10s
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        datasource:
          type: prometheus
          uid: prometheus
        expr: sum by (reason) ((loki_discarded_samples_total > 0) unless (loki_discarded_samples_total == last_over_time(loki_discarded_samples_total[1d]
          offset 10m)))
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
  - uid: agenttrail-tempo-discards
    title: Data discarded by Tempo
    condition: C
    for: 0s
    noDataState: OK
    execErrState: Error
    annotations:
      summary: 'Tempo discarded data: {{ .Labels.reason }}.'
      dashboard: '{{ externalURL }}d/agenttrail-pipeline'
    notification_settings:
      receiver: agenttrail
      group_by:
      - grafana_folder
      - alertname
      - session_key
      group_wait: 10s
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        datasource:
          type: prometheus
          uid: prometheus
        expr: sum by (reason) ((tempo_discarded_spans_total > 0) unless (tempo_discarded_spans_total == last_over_time(tempo_discarded_spans_total[1d]
          offset 10m)))
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
  - uid: agenttrail-service-down
    title: Service down
    condition: C
    for: 2m
    noDataState: OK
    execErrState: Error
    annotations:
      summary: Prometheus cannot reach {{ .Labels.job }}.
      dashboard: '{{ externalURL }}d/agenttrail-pipeline'
    notification_settings:
      receiver: agenttrail
      group_by:
      - grafana_folder
      - alertname
      - session_key
      group_wait: 10s
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        datasource:
          type: prometheus
          uid: prometheus
        expr: 1 - min by (job) (up)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
