#!/bin/sh
# Prints the chart as plain manifests: deploy/render.sh [HELM_ARG...] >deploy/tokenweir.yaml
set -eu
cat <<'HEAD'
# Made from charts/tokenweir by deploy/render.sh. Put your own image in place of
# REPOSITORY:TAG, then `kubectl apply -f` it. docs/install.md has the steps.
apiVersion: v1
kind: Namespace
metadata:
  name: tokenweir
HEAD
helm template tokenweir "$(dirname "$0")/../charts/tokenweir" --namespace tokenweir --skip-tests \
  --set image.repository=REPOSITORY --set image.tag=TAG "$@"
