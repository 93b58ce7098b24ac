apiVersion: v1
kind: Namespace
metadata:
  name: plantwatch
  labels:
    pod-security.kubernetes.io/enforce: restricted
