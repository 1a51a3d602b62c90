# Grafana expands environment variables in this file. A doubled dollar sign stands for one that it must keep.
# The stack's `init` service replaces the viewer's address, as it does in the dashboards.
apiVersion: 1

datasources:
  - name: Loki
    uid: loki
    type: loki
    access: proxy
    url: http://loki:3100
    isDefault: true
    jsonData:
      manageAlerts: false
      # The links of a log line. Each pattern is matched against the names of its labels and metadata.
      derivedFields:
        - name: trace_id
          matcherType: label
          matcherRegex: ^trace_id
          urlDisplayLabel: Open the trace
          datasourceUid: tempo
          url: $${__value.raw}
        - name: span_id
          matcherType: label
          matcherRegex: ^span_id
          urlDisplayLabel: Open the span
          # A link to a data source cannot point at a span, but an address in Explore can.
          url: '/explore?schemaVersion=1&panes={"a":{"datasource":"tempo","queries":[{"refId":"A","datasource":{"type":"tempo","uid":"tempo"},"queryType":"traceql","query":"$${__data.fields.trace_id}"}],"panelsState":{"trace":{"spanId":"$${__value.raw}"}}}}'
        - name: link_from_ms
          matcherType: label
          matcherRegex: ^link_from_ms
          urlDisplayLabel: Open the session from its start
          url: /d/agenttrail-session?var-session=$${__data.fields.session_id:percentencode}&from=$${__value.raw}&to=now
        - name: session_id
          matcherType: label
          matcherRegex: ^session_id
          urlDisplayLabel: Open the session in the last 7 days
          url: /d/agenttrail-session?var-session=$${__value.raw:percentencode}&from=now-7d&to=now
        - name: session_key
          matcherType: label
          matcherRegex: ^session_key
          urlDisplayLabel: Open the session in the viewer
          url: http://127.0.0.1:14318/sessions/$${__value.raw:percentencode}
        - name: event_id
          matcherType: label
          matcherRegex: ^event_id
          urlDisplayLabel: Open the event in the viewer
          url: http://127.0.0.1:14318/sessions/$${__data.fields.session_key}?event=$${__value.raw:percentencode}
        - name: recording_id
          matcherType: label
          matcherRegex: ^recording_id
          urlDisplayLabel: Replay in the viewer
          url: http://127.0.0.1:14318/recordings/$${__value.raw:percentencode}

  - name: Tempo
    uid: tempo
    type: tempo
    access: proxy
    url: http://tempo:3200
    jsonData:
      tracesToLogsV2:
        datasourceUid: loki
        customQuery: true
        query: '{kind="event", trace_id="$${__trace.traceId}"} | span_id="$${__span.spanId}"'
        spanStartTimeShift: -1m
        spanEndTimeShift: 1m

  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      manageAlerts: false
      timeInterval: 15s # The scrape interval, from which Grafana sizes the window of a rate.
