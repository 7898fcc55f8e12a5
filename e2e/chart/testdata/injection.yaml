# A route that injects the upstream's key.
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: eg}
spec: {controllerName: gateway.envoyproxy.io/gatewayclass-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: eg, namespace: default}
spec:
  gatewayClassName: eg
  listeners: [{name: http, port: 80, protocol: HTTP}]
---
apiVersion: v1
kind: Service
metadata: {name: upstream, namespace: default}
spec:
  clusterIP: 127.0.0.1
  ports: [{port: 8000, protocol: TCP}]
---
apiVersion: v1
kind: Secret
metadata: {name: key, namespace: default}
data: {credential: QmVhcmVyIHRlc3Q=}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: HTTPRouteFilter
metadata: {name: key, namespace: default}
spec:
  credentialInjection:
    overwrite: true
    credential: {valueRef: {name: key}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: chat, namespace: default}
spec:
  parentRefs: [{name: eg}]
  rules:
    - backendRefs: [{name: upstream, port: 8000}]
      filters: [{type: ExtensionRef, extensionRef: {group: gateway.envoyproxy.io, kind: HTTPRouteFilter, name: key}}]
