#!/usr/bin/env bash
# Runs a command, by default the chart and end-to-end tests, against a throwaway cluster.
# Usage: run.sh [JEST_ARG...]   or   run.sh -- COMMAND [ARG...]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
cluster=test/e2e/cluster.sh

npm run -s setup
$cluster install
$cluster base-images
$cluster down
trap '$cluster down' EXIT
$cluster up
if [[ ${1:-} == -- ]]; then
  test/e2e/images.sh product apps
  $cluster run "${@:2}"
else
  test/e2e/images.sh
  node scripts/run.mjs test/support/fetch-monitoring.ts
  $cluster run node_modules/.bin/jest --runInBand --verbose --selectProjects e2e -- "$@"
fi
