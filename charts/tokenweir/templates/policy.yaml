{{- with .Values.policy -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tokenweir.metadata" (list $ "policy") | nindent 2 }}
    tokenweir.dev/config: 'true'
data:
  {{- dict "policy.yaml" (kindIs "string" . | ternary . (toYaml .)) | toYaml | nindent 2 }}
{{- end }}
