apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "tokenweir.metadata" (list . "controller") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "tokenweir.selector" (list . "controller") | nindent 6 }}
