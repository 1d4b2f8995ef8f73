# A brake for runaway loops and a monthly budget for every team, with more for one of them.
# It starts by observing: once the figures look right, remove the first line of the policy.
apiVersion: v1
kind: ConfigMap
metadata:
  name: team-budgets
  namespace: tokenweir
  labels:
    tokenweir.dev/config: 'true'
data:
  policy.yaml: |
    mode: observe

    limits:
      - name: team-spend
        per: team
        cost: { rate: $1/min, burst: $5 }
        budget: [$50/day, $500/month]
        overrides:
          - match: { team: search }
            budget: [$200/day, $2000/month]
