{{- $image := .Values.image -}}
{{- $redis := .Values.redis -}}
{{- $state := .Values.stateFile -}}
{{- $passwordFile := and $redis.secretName $redis.passwordKey -}}
{{- $memory := .Values.resources.limits.memory -}}
{{- $memoryUnit := get (dict "M" 1000000 "G" 1000000000 "Mi" 1048576 "Gi" 1073741824) (regexFind "[MG]i?" $memory) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sluice.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    {{- if $state.enabled }}
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels:
      {{- include "sluice.selector" . | nindent 6 }}
  template:
    metadata:
      {{- $labels := include "sluice.labels" . | fromYaml }}
      {{- if eq .Values.gateway.type "istio" }}
        {{- /* The gateway calls Sluice in plain h2c, which a mesh with strict mTLS would refuse. */}}
        {{- $labels = merge $labels (dict "sidecar.istio.io/inject" "false" "istio.io/dataplane-mode" "none") }}
      {{- end }}
      labels:
        {{- merge $labels (default dict .Values.podLabels) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      # Sluice reads its flags from SLUICE_*, where a Service named sluice would put variables of its own.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: sluice
          {{- if $image.digest }}
          image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
          {{- else }}
          image: {{ printf "%s:%s" $image.repository (default .Chart.AppVersion $image.tag) | quote }}
          {{- end }}
          imagePullPolicy: {{ $image.pullPolicy }}
          args:
            - serve
            - --config=/etc/sluice/policy.yaml
            - --listen=:9001
            - --admin-listen=:9002
            - --max-body-bytes={{ int64 .Values.gateway.maxBodyBytes }}
            {{- if $state.enabled }}
            - --state-file=/var/lib/sluice/state
            {{- end }}
            {{- if $redis.secretName }}
            - --on-store-failure={{ $redis.onFailure }}
            {{- with $redis.prefix }}
            - {{ printf "--redis-prefix=%s" . | quote }}
            {{- end }}
            {{- end }}
            {{- if $passwordFile }}
            - --redis-password-file=/run/redis/password
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: GOMEMLIMIT
              value: {{ mulf (regexFind "[0-9.]+" $memory) $memoryUnit 0.9 | int64 | quote }}
            {{- with $redis.secretName }}
            - name: SLUICE_REDIS_URL
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: {{ quote $redis.urlKey }}}
            {{- end }}
            {{- with .Values.admin.tokenSecretName }}
            - name: SLUICE_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: {{ quote $.Values.admin.tokenKey }}}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 9001}
            - {name: admin, containerPort: 9002}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            # Keep answering until every node has taken this pod out of the Service.
            preStop:
              sleep: {seconds: 5}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # The whole directory: a subPath would never see a new policy.
            - {name: policy, mountPath: /etc/sluice, readOnly: true}
            {{- if $state.enabled }}
            - {name: state, mountPath: /var/lib/sluice}
            {{- end }}
            {{- if $passwordFile }}
            - {name: redis, mountPath: /run/redis, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: policy
          configMap: {name: {{ include "sluice.name" . }}}
        {{- if $state.enabled }}
        - name: state
          persistentVolumeClaim: {claimName: {{ default (include "sluice.name" .) $state.existingClaim | quote }}}
        {{- end }}
        {{- if $passwordFile }}
        - name: redis
          secret:
            secretName: {{ quote $redis.secretName }}
            items: [{key: {{ quote $redis.passwordKey }}, path: password}]
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "sluice.selector" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      {{- with $image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{- toYaml (dict $key $value) | nindent 6 }}
      {{- end }}
      {{- end }}
