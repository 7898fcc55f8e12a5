# What a user has before installing the chart. The test fills in the variables.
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
  listeners:
    - {name: http, port: 80, protocol: HTTP}
    - {name: other, port: 443, protocol: HTTPS, hostname: other.test, tls: {certificateRefs: [{name: tls}]}}
    - {name: local, port: 443, protocol: HTTPS, hostname: localhost, tls: {certificateRefs: [{name: tls}]}}
---
apiVersion: v1
kind: Secret
metadata: {name: tls, namespace: default}
type: kubernetes.io/tls
data: {tls.crt: "${certificate}", tls.key: "${key}"}
---
apiVersion: v1
kind: Service
metadata: {name: upstream, namespace: default}
spec:
  clusterIP: 127.0.0.1
  ports: [{port: ${upstream}, protocol: TCP}]
---
apiVersion: v1
kind: Service
metadata: {name: auth, namespace: default}
spec:
  clusterIP: 127.0.0.1
  ports: [{port: ${auth}, protocol: TCP}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: chat, namespace: default}
spec:
  parentRefs: [{name: eg}]
  rules:
    - matches: [{path: {type: PathPrefix, value: /v1/chat}}]
      backendRefs: [{name: upstream, port: ${upstream}}]
      timeouts: {request: 10m}
---
# Its name begins like that of the route above.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: chat-files, namespace: default}
spec:
  parentRefs: [{name: eg}]
  rules:
    - matches: [{path: {type: PathPrefix, value: /files}}]
      backendRefs: [{name: upstream, port: ${upstream}}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: staff, namespace: default}
spec:
  parentRefs: [{name: eg}]
  rules:
    - matches: [{path: {type: PathPrefix, value: /staff}}]
      backendRefs: [{name: upstream, port: ${upstream}}]
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata: {name: tokens, namespace: default}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: eg}]
  jwt:
    providers: [{name: sso, localJWKS: {type: Inline, inline: '${jwks}'}}]
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata: {name: staff, namespace: default}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: HTTPRoute, name: staff}]
  extAuth:
    timeout: 60s
    http:
      backendRefs: [{name: auth, port: ${auth}}]
