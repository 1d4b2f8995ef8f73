# Two keys at an OpenAI-compatible reseller share calls 3:1, and a call for gpt-4.1 falls back
# along three models. A reseller has its own prices: replace these with those on your invoice.
apiVersion: v1
kind: ConfigMap
metadata:
  name: reseller-key-pool
  namespace: tokenweir
  labels:
    tokenweir.dev/config: 'true'
data:
  policy.yaml: |
    providers:
      holysheep:
        url: https://api.holysheep.ai
        keys:
          - { name: HOLYSHEEP_KEY_A, weight: 3 }
          - { name: HOLYSHEEP_KEY_B, weight: 1 }
        breaker: { failures: 5, recovery: 30s }
        models:
          gpt-4.1: { price: 8 }
          gemini-2.5-flash: { price: 2.50 }
          deepseek-v3.2: { price: 0.42 }

    routes:
      - name: three-models
        match: { provider: holysheep, model: gpt-4.1 }
        to:
          - { provider: holysheep, model: gpt-4.1 }
          - { provider: holysheep, model: gemini-2.5-flash }
          - { provider: holysheep, model: deepseek-v3.2 }
