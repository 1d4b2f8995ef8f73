# Short calls to gpt-4.1 with no tools go to the model with the lowest price for its quality.
# Quality is your own score, on any scale. All other calls stay as they are.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cheap-model-for-simple-requests
  namespace: tokenweir
  labels:
    tokenweir.dev/config: 'true'
data:
  policy.yaml: |
    providers:
      deepseek:
        keys: [{ name: DEEPSEEK_KEY }]

    models:
      gpt-4.1: { quality: 9 }
      deepseek-v4-flash: { quality: 8 }

    routes:
      - name: simple-requests
        match:
          provider: openai
          model: gpt-4.1
          endpoint: chat/completions
          inputTokensBelow: 2000
          tools: false
        to:
          - { provider: openai, model: gpt-4.1 }
          - { provider: deepseek, model: deepseek-v4-flash }
        order: value
        minQuality: 7
