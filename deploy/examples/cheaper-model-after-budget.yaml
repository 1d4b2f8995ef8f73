# Each team may spend $200 a month on gpt-4.1. After that its calls are served by gpt-4.1-mini,
# until it has spent $300 in all.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cheaper-model-after-budget
  namespace: tokenweir
  labels:
    tokenweir.dev/config: 'true'
data:
  policy.yaml: |
    limits:
      - name: large-model
        match: { provider: openai, model: gpt-4.1 }
        per: team
        budget: $200/month
      - name: all-models
        per: team
        budget: $300/month

    routes:
      - name: step-down
        match: { provider: openai, model: gpt-4.1 }
        to:
          - { provider: openai }
          - { provider: openai, model: gpt-4.1-mini }
        nextOn: limit
