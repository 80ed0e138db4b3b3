# Generated from the Helm chart by ./run manifests. Change it with an overlay.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: rdmawatch
  namespace: "rdmawatch"
  labels:
    app.kubernetes.io/instance: rdmawatch
    app.kubernetes.io/name: rdmawatch
    app.kubernetes.io/version: 0.3.0
data:
  rdmawatch.yml: |
    {}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rdmawatch
  namespace: "rdmawatch"
  labels:
    app.kubernetes.io/instance: rdmawatch
    app.kubernetes.io/name: rdmawatch
    app.kubernetes.io/version: 0.3.0
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: rdmawatch
      app.kubernetes.io/instance: "rdmawatch"
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 5%
    type: RollingUpdate
  minReadySeconds: 15
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: rdmawatch
        app.kubernetes.io/name: rdmawatch
      annotations:
        checksum/config: 44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a
    spec:
      # RoCE addresses, ethtool counters and the turn for bulk probes all belong to the host's network.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - key: nvidia.com/gpu
        operator: Exists
      - key: amd.com/gpu
        operator: Exists
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: rdmawatch
          image: "rdmawatch:0.3.0"
          imagePullPolicy: IfNotPresent
          command: [/usr/bin/rdmawatch]
          args:
            - --config.file=/etc/rdmawatch/config/rdmawatch.yml
            - --node.name=$(NODE_NAME)
            - --web.listen-address=:14791
            - --path.sysfs=/host/sys
            - --path.procfs=/host/proc
            - --path.state=/var/lib/rdmawatch
            - --no-probes
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - {name: metrics, containerPort: 14791, protocol: TCP}
          readinessProbe:
            httpGet: {port: metrics, path: /-/ready}
            timeoutSeconds: 10
            periodSeconds: 10
          livenessProbe:
            httpGet: {port: metrics, path: /-/healthy}
            timeoutSeconds: 10
            periodSeconds: 30
            failureThreshold: 4
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 100m
              memory: 64Mi
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - name: sys
              mountPath: /host/sys
              readOnly: true
            - {name: interrupts, mountPath: /host/proc/interrupts, readOnly: true}
            - {name: state, mountPath: /var/lib/rdmawatch}
            - {name: config, mountPath: /etc/rdmawatch/config, readOnly: true}
      volumes:
        - name: sys
          hostPath: {path: /sys, type: Directory}
        # Newer runtimes mask the container's own /proc/interrupts.
        - name: interrupts
          hostPath: {path: /proc/interrupts, type: File}
        - name: config
          configMap: {name: rdmawatch}
        - name: state
          emptyDir: {sizeLimit: 16Mi}
