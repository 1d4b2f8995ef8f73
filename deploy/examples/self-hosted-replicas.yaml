# Two vLLM servers share calls 2:1, and the less busy one gets more. Their models cost nothing.
# They are plain HTTP, so pods need the annotation tokenweir.dev/mode: base-url.
apiVersion: v1
kind: ConfigMap
metadata:
  name: self-hosted-replicas
  namespace: tokenweir
  labels:
    tokenweir.dev/config: 'true'
data:
  policy.yaml: |
    providers:
      vllm:
        url: http://vllm-large.ml.svc:8000
        models: &free
          '*': { price: 0 }
      vllm-small:
        url: http://vllm-small.ml.svc:8000
        keys: [{ name: VLLM_KEY }]
        models: *free

    routes:
      - name: both-servers
        match: { provider: vllm }
        to:
          - { provider: vllm, weight: 2 }
          - { provider: vllm-small, weight: 1 }
        order: balanced
