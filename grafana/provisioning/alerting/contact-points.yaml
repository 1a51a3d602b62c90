# Grafana expands environment variables in this file, so the template has no variables of its own.
apiVersion: 1

contactPoints:
  - name: agenttrail
    receivers:
      - uid: agenttrail-webhook
        type: webhook
        settings:
          url: ${AGENTTRAIL_WEBHOOK_URL}
          # Slack takes the first four fields. The others are those of Grafana's own payload, for other receivers.
          # The text is escaped as the collector's notices are, with a zero-width space after each @, and is one
          # line for each alert and one for each link. A rule whose query failed has no labels for its summary.
          payload:
            template: |-
              {{ coll.Dict
                "text" (tmpl.Inline `
                  {{- range .Alerts -}}
                    {{- if eq .Status "resolved" }}Resolved: {{ end -}}
                    {{- if eq (index .Labels "alertname") "DatasourceError" -}}
                      Grafana cannot evaluate the rule {{ index .Labels "rulename" }}.{{ "\n" }}
                    {{- else -}}
                      {{- or (index .Annotations "summary") (index .Labels "alertname") | reReplaceAll "[\\p{Cc}\\p{Zl}\\p{Zp}]+" " " }}{{ "\n" }}
                      {{- with index .Annotations "dashboard" }}{{ . }}{{ "\n" }}{{ end -}}
                      {{- with index .Annotations "viewer" }}{{ . }}{{ "\n" }}{{ end -}}
                    {{- end -}}
                  {{- end -}}
                ` . | reReplaceAll "\\n\\z" ""
                    | reReplaceAll "&" "&amp;" | reReplaceAll "<" "&lt;" | reReplaceAll ">" "&gt;"
                    | reReplaceAll "@" "@\u200b")
                "mrkdwn" false
                "unfurl_links" false
                "unfurl_media" false
                "receiver" .Receiver
                "status" .Status
                "alerts" .Alerts
                "groupLabels" .GroupLabels
                "commonLabels" .CommonLabels
                "commonAnnotations" .CommonAnnotations
                "externalURL" .ExternalURL
                "version" "1"
                "groupKey" .GroupKey
                "truncatedAlerts" .TruncatedAlerts
                "orgId" (index .Alerts 0).OrgID
                "title" (tmpl.Exec "default.title" .)
                "state" (tmpl.Inline `{{ if eq .Status "firing" }}alerting{{ else }}ok{{ end }}` .)
                "message" (tmpl.Exec "default.message" .)
                | data.ToJSON }}

# The rules about states are muted at all times. They show in Grafana, and a collector tells the person.
muteTimes:
  - name: agenttrail-collector-notifies
    time_intervals:
      - weekdays: ["sunday:saturday"]
