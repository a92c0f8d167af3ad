{{- define "fairshare.container" -}}
image: {{ .Values.image | default "fairshare.invalid/set-the-value-image" | toJson }}
resources: {{ .Values.resources | toJson }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
env:
  - {name: FAIRSHARE_SERVER, value: "127.0.0.1:7411"}
  - {name: FAIRSHARE_TOKEN_FILE, value: /var/lib/fairshare/data/admin.token}
volumeMounts:
  - {name: state, mountPath: /var/lib/fairshare}
  - {name: queues, mountPath: /etc/fairshare, readOnly: true}
{{- end -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
spec:
  replicas: 1
  serviceName: {{ .Release.Name }}
  selector:
    matchLabels: {app.kubernetes.io/name: fairshare, app.kubernetes.io/instance: {{ .Release.Name | toJson }} }
  template:
    metadata:
      labels: {app.kubernetes.io/name: fairshare, app.kubernetes.io/instance: {{ .Release.Name | toJson }} }
      annotations: {kubectl.kubernetes.io/default-container: kube}
    spec:
      serviceAccountName: {{ .Release.Name }}
      imagePullSecrets: {{ .Values.imagePullSecrets | toJson }}
      nodeSelector: {{ .Values.nodeSelector | toJson }}
      tolerations: {{ .Values.tolerations | toJson }}
      priorityClassName: {{ .Values.priorityClassName | toJson }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        # Otherwise each start would open the token and the store to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      # As a sidecar, the daemon has written its token before the other container starts.
      initContainers:
        - name: daemon
          restartPolicy: Always
          args: [serve, --config, /etc/fairshare/queues.yaml, --watch-config, --data-dir, /var/lib/fairshare/data,
                 --http, "127.0.0.1:7412", --no-login]
          {{- include "fairshare.container" . | nindent 10 }}
          startupProbe:
            exec: {command: [fairshare, whoami]}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 300
          livenessProbe:
            exec: {command: [fairshare, whoami]}
            periodSeconds: 30
            timeoutSeconds: 20
      containers:
        - name: kube
          args: [kube, --probes, ":7413"{{ range .Values.alsoAs }}, --also-as, {{ quote . }}{{ end }}]
          {{- include "fairshare.container" . | nindent 10 }}
          livenessProbe:
            httpGet: {path: /healthz, port: 7413}
          readinessProbe:
            httpGet: {path: /readyz, port: 7413}
      volumes:
        - name: queues
          configMap: {name: {{ .Release.Name }}-queues}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        storageClassName: {{ .Values.storage.className | toJson }}
        resources: {requests: {storage: {{ .Values.storage.size | toJson }} }}
