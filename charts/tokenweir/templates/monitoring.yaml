{{- define "tokenweir.monitoringMetadata" -}}
{{ include "tokenweir.metadata" . }}
  {{- range $key, $value := (first .).Values.monitoring.labels }}
  {{ quote $key }}: {{ include "tokenweir.text" $value | quote }}
  {{- end }}
{{- end -}}
{{- $monitoring := .Values.monitoring -}}
{{- if $monitoring.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "tokenweir.monitoringMetadata" (list . "sidecars") | nindent 2 }}
spec:
  namespaceSelector: { any: true }
  selector:
    matchLabels: { tokenweir.dev/injected: 'true' }
  podMetricsEndpoints:
    # Without honorLabels, a sidecar's own `namespace` label would become `exported_namespace`.
    - { port: tokenweir, path: /metrics, honorLabels: true }
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "tokenweir.monitoringMetadata" (list . "controller") | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "tokenweir.selector" (list . "controller") | nindent 6 }}
  podMetricsEndpoints:
    - { port: admin, path: /metrics, honorLabels: true }
{{- end }}
{{- if $monitoring.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "tokenweir.monitoringMetadata" (list . "alerts") | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboards.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tokenweir.monitoringMetadata" (list . "dashboards") | nindent 2 }}
    {{- if not (hasKey $monitoring.labels "grafana_dashboard") }}
    grafana_dashboard: '1'
    {{- end }}
data:
  {{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
  tokenweir-{{ base $path }}: {{ $.Files.Get $path | fromJson | toRawJson | quote }}
  {{- end }}
{{- end }}
