# When OpenAI fails or runs out of quota, the same call goes to Azure OpenAI.
# Put your resource in the url, and name each Azure deployment after its model.
# The pod's keys-secret holds AZURE_OPENAI_KEY. Calls to OpenAI keep the app's own key.
apiVersion: v1
kind: ConfigMap
metadata:
  name: openai-to-azure
  namespace: tokenweir
  labels:
    tokenweir.dev/config: 'true'
data:
  policy.yaml: |
    providers:
      azure:
        url: https://my-resource.openai.azure.com
        basePath: /openai/v1
        authHeader: api-key
        keys: [{ name: AZURE_OPENAI_KEY }]

    routes:
      - name: openai-then-azure
        match: { provider: openai, endpoint: [chat/completions, embeddings] }
        to:
          - { provider: openai }
          - { provider: azure }
