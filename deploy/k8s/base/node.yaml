# What voters and workers have in common.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: every-set
spec:
  serviceName: lent-nodes
  # No node is ready before all founders have met, so none may wait for another to be.
  podManagementPolicy: Parallel
  # Between two restarts, a job gets time to resume and its blobs to be copied again.
  minReadySeconds: 5
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lent-node
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "4713"
    spec:
      serviceAccountName: lent-node
      # The links of the Service "lent" would be variables that start with LENT_.
      enableServiceLinks: false
      # A restart takes a second. A drain has this long to hand over its blobs.
      terminationGracePeriodSeconds: 900
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: lent-node
      containers:
        - name: node
          image: lent:dev
          command: [lent-node]
          env:
            - name: LENT_POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - {name: LENT_ADVERTISE, value: "$(LENT_POD).lent-nodes:4710"}
            # Loopback too, where kubectl port-forward arrives.
            - {name: LENT_LISTEN, value: "0.0.0.0:4710"}
            - {name: LENT_DATA, value: /var/lib/lent/data}
            - {name: LENT_CREDENTIALS, value: /etc/lent/node.pem}
            - {name: LENT_LOG_FORMAT, value: json}
            - name: LENT_THREADS
              valueFrom:
                resourceFieldRef: {resource: limits.cpu}
            # Cells get three quarters of this.
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory}
          ports:
            - {name: clients, containerPort: 4710}
            - {name: routes, containerPort: 4711}
            - {name: raft, containerPort: 4712}
            - {name: http, containerPort: 4713}
          # /healthz does not ask for a leader, so the loss of a quorum restarts nobody.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {cpu: "2", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/lent}
            - {name: credentials, mountPath: /etc/lent, readOnly: true}
      volumes:
        - name: credentials
          secret:
            secretName: lent-credentials
            defaultMode: 0440
            items:
              - {key: node.pem, path: node.pem}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
