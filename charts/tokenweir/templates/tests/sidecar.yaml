# Runs a real sidecar, and passes once it has its policy from the controller and has reached Redis.
{{- $name := include "tokenweir.name" . }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "tokenweir.metadata" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  enableServiceLinks: false
  {{- with include "tokenweir.pullSecrets" . }}{{ . | nindent 2 }}{{ end }}
  {{- include "tokenweir.placement" (omit .Values.controller "affinity") | trim | nindent 2 }}
  containers:
    - name: test
      image: {{ include "tokenweir.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      command: [node, --input-type=module, --eval]
      args:
        - |
          {{- .Files.Get "files/self-test.mjs" | nindent 10 }}
      env:
        - { name: TOKENWEIR_FEED_URL, value: 'https://{{ $name }}-controller.{{ .Release.Namespace }}.svc:10250' }
        - { name: TOKENWEIR_FEED_TOKEN_FILE, value: /token/token }
        - name: TOKENWEIR_FEED_CA
          valueFrom: { secretKeyRef: { name: {{ $name }}-credentials, key: ca.crt } }
        - { name: TOKENWEIR_EXTRA_CA, value: {{ toJson .Values.extraCa }} }
        - { name: TOKENWEIR_STATE_DIR, value: /state }
      resources:
        {{- toYaml .Values.sidecar.resources | nindent 8 }}
      {{- include "tokenweir.containerSecurity" . | nindent 6 }}
      volumeMounts:
        - { name: token, mountPath: /token, readOnly: true }
        - { name: state, mountPath: /state }
  volumes:
    - name: token
      projected:
        sources: [{ serviceAccountToken: { audience: tokenweir.dev, path: token } }]
    - { name: state, emptyDir: { medium: Memory } }
