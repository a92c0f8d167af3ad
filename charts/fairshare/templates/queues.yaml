apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-queues
  namespace: {{ .Release.Namespace }}
data:
  queues.yaml: {{ .Values.queues | toJson }}
