# Chart values that attach Sluice to the ingress gateway that istioctl installs.
gateway:
  type: istio
  namespace: istio-system
  istio:
    selector: {istio: ingressgateway}
