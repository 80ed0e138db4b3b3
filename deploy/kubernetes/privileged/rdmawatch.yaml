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
apiVersion: v1
kind: Service
metadata:
  name: rdmawatch-peers
  namespace: "rdmawatch"
  labels:
    app.kubernetes.io/instance: rdmawatch
    app.kubernetes.io/name: rdmawatch
    app.kubernetes.io/version: 0.3.0
spec:
  clusterIP: None
  # A dead node must stay on the list to be reported, and a flapping one must not change who probes whom.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: rdmawatch
    app.kubernetes.io/instance: "rdmawatch"
  ports:
    - {name: peers, port: 14792, targetPort: peers, protocol: TCP}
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
          # Only a file capability carries IPC_LOCK to a process that is not root. This copy has it.
          command: [/usr/libexec/rdmawatch/ipc-lock/rdmawatch]
          args:
            - --config.file=/etc/rdmawatch/config/rdmawatch.yml
            - --node.name=$(NODE_NAME)
            - --web.listen-address=:14791
            - --path.sysfs=/host/sys
            - --path.procfs=/host/proc
            - --path.state=/var/lib/rdmawatch
            - --probe.traffic-class=0
            - --probe.service-level=0
            - --probe.inhibit-file=/host/inhibit/inhibit
            - --peer.secret-file=/etc/rdmawatch/peer/secret
            - --peer.listen-address=:14792
            # The pod's first search domain completes the name, whatever the cluster's domain is.
            - --peer.dns=rdmawatch-peers:14792
            - --no-peer.bulk
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - {name: metrics, containerPort: 14791, protocol: TCP}
            - {name: peers, containerPort: 14792, protocol: TCP}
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
            # Without a device plugin, nothing less opens the device cgroup.
            privileged: true
          volumeMounts:
            - name: sys
              mountPath: /host/sys
              readOnly: true
            - {name: interrupts, mountPath: /host/proc/interrupts, readOnly: true}
            - {name: state, mountPath: /var/lib/rdmawatch}
            - {name: config, mountPath: /etc/rdmawatch/config, readOnly: true}
            - {name: dev, mountPath: /dev}
            - {name: inhibit, mountPath: /host/inhibit, readOnly: true}
            - {name: peer-secret, mountPath: /etc/rdmawatch/peer, readOnly: true}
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
        # A driver reload removes /dev/infiniband, and a mount of that folder alone would stay empty.
        - name: dev
          hostPath: {path: /dev, type: Directory}
        - name: inhibit
          hostPath: {path: "/run/rdmawatch", type: DirectoryOrCreate}
        - name: peer-secret
          secret:
            secretName: "rdmawatch-peers"
            items: [{key: "secret", path: secret}]
            defaultMode: 288 # 0440
