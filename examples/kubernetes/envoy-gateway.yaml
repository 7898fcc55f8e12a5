# Chart values that attach Sluice to the Gateway of Envoy Gateway's quickstart.
gateway:
  type: envoy-gateway
  namespace: default
  envoyGateway:
    name: eg
    listeners: [default/eg/http]
