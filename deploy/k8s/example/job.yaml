apiVersion: batch/v1
kind: Job
metadata:
  name: lent-example
spec:
  # Exit 1 may be a cluster that is out of reach. A new pod then follows the same job, which has a name.
  backoffLimit: 4
  podFailurePolicy:
    rules:
      # An eviction interrupts the client, and not the job.
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
      # Bad input, not converged, no answer, or cancelled by a user: another try would end in the same way.
      - action: FailJob
        onExitCodes: {operator: In, values: [2, 3, 4, 5]}
  template:
    metadata:
      labels:
        lent-client: "true"
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: submit
          image: lent:dev
          command: [lent-ctl]
          args: [submit, /models/magnet.yaml, --method=loopy, --name=magnet, --wait]
          env:
            - {name: LENT_SERVER, value: "lent:4710"}
            - {name: LENT_CREDENTIALS, value: /etc/lent/client.pem}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: credentials, mountPath: /etc/lent, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: models
          configMap: {name: lent-example}
        - name: credentials
          secret:
            secretName: lent-credentials
            defaultMode: 0440
            items:
              - {key: client.pem, path: client.pem}
        - name: scratch
          emptyDir: {}
