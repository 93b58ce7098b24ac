# Reading the page and the metrics needs no token, so only Prometheus's namespace may connect.
# Add that of your ingress controller, if any. Probes and `kubectl port-forward` are not affected.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: plantwatch
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: plantwatch}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - port: http
