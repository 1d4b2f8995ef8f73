# A team's own ConfigMap, in its own namespace. It adds to the platform's limits, there alone.
apiVersion: v1
kind: ConfigMap
metadata:
  name: team-own-limits
  namespace: shop
  labels:
    tokenweir.dev/config: 'true'
data:
  policy.yaml: |
    limits:
      - name: nightly-jobs
        match: { workload: 'nightly-*' }
        tokens: 200k/min
        concurrency: 8
