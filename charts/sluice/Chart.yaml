apiVersion: v2
name: sluice
description: Limits how often, how many at once and how much is spent, for each caller behind an Envoy ingress.
type: application
version: 0.1.0
appVersion: 0.1.0
# The kubelet's own preStop sleep, which an image without a shell needs, is on by default from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [envoy, rate-limiting, envoy-gateway, istio, contour, llm]
annotations:
  licenses: Apache-2.0
