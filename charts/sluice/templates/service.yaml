apiVersion: v1
kind: Service
metadata:
  {{- include "sluice.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "sluice.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 9001, targetPort: grpc, appProtocol: kubernetes.io/h2c}
    - {name: admin, port: 9002, targetPort: admin, appProtocol: http}
