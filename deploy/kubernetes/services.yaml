# For agents, CI and people.
apiVersion: v1
kind: Service
metadata:
  name: layerwatch
spec:
  selector: {app.kubernetes.io/name: layerwatch, app.kubernetes.io/component: ingest}
  ports:
    - {name: http, port: 4318, targetPort: http}
    - {name: grpc, port: 4317, targetPort: grpc, appProtocol: kubernetes.io/h2c}
---
# For Prometheus: an address for each pod, also while it is not ready, which is when it has most to say.
apiVersion: v1
kind: Service
metadata:
  name: layerwatch-pods
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: layerwatch}
  ports:
    - {name: http, port: 4318, targetPort: http}
