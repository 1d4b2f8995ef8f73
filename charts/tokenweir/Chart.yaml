apiVersion: v2
name: tokenweir
description: Keeps a cluster's AI calls within limits on requests, tokens and dollars
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.30.0-0'
keywords: [ai, llm, rate-limit, budget, sidecar]
