# Each end user gets a rate by tier: 30, 60, 120 or 300 requests a minute. When the account's
# own limit is reached, higher tiers are served first. Only the shop may claim a paid tier.
apiVersion: v1
kind: ConfigMap
metadata:
  name: customer-tiers
  namespace: tokenweir
  labels:
    tokenweir.dev/config: 'true'
data:
  policy.yaml: |
    tiers:
      pro: { namespaces: [shop] }
      enterprise: { namespaces: [shop] }

    limits:
      - name: openai-account
        match: { provider: openai }
        requests: 5000/min
        tokens: 2M/min
      - name: end-user
        per: [namespace, user]
        requests: 60/min
        tiered: true
