# Needs Kubernetes 1.30, an image named rondo, and a secret:
#   kubectl create secret generic rondo --from-file=ring.key --from-file=password
apiVersion: v1
kind: Service
metadata:
  name: rondo
spec:
  clusterIP: None
  ipFamilyPolicy: PreferDualStack
  # Peers must find each other before any is ready.
  publishNotReadyAddresses: true
  selector: {app: rondo}
  ports:
    - {name: peers, port: 7400}
---
# For applications: it routes only to peers that are ready.
apiVersion: v1
kind: Service
metadata:
  name: rondo-client
spec:
  ipFamilyPolicy: PreferDualStack
  selector: {app: rondo}
  ports:
    - {name: peers, port: 7400}
    - {name: http, port: 7480}
    - {name: redis, port: 6379}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rondo
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: rondo}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rondo
spec:
  serviceName: rondo
  replicas: 5
  # The ring is founded only once all peers in the bootstrap list have answered, and after an outage
  # no peer is ready until others run. Updates still replace one pod at a time.
  podManagementPolicy: Parallel
  minReadySeconds: 30
  selector:
    matchLabels: {app: rondo}
  template:
    metadata:
      labels: {app: rondo}
    spec:
      # The Services would otherwise add RONDO_… variables of their own.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # The preStop sleep, then running requests, then the handoff of the peer's copies.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      # Copies on one machine fail together. With fewer machines than replicas, some pods wait.
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: rondo}
      containers:
        - name: rondo
          image: rondo
          imagePullPolicy: IfNotPresent
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            # Clients dial the announced names, also from other namespaces.
            - {name: DOMAIN, value: "rondo.$(NAMESPACE).svc"}
            - {name: RONDO_ANNOUNCE, value: "$(POD).$(DOMAIN):7400"}
            - {name: RONDO_BOOTSTRAP, value: "rondo-0.$(DOMAIN):7400,rondo-1.$(DOMAIN):7400,rondo-2.$(DOMAIN):7400"}
            - {name: RONDO_HTTP, value: ":7480"}
            - {name: RONDO_RESP, value: ":6379"}
            - {name: RONDO_RING_KEY_FILE, value: /secrets/ring.key}
            - {name: RONDO_PASSWORD_FILE, value: /secrets/password}
          ports:
            - {name: peers, containerPort: 7400}
            - {name: http, containerPort: 7480}
            - {name: redis, containerPort: 6379}
          # No CPU limit: a throttled peer delays every write to its arcs.
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          # It passes once the peer has its keys, so updates and evictions wait for them.
          readinessProbe:
            httpGet: {path: /readyz, port: 7480}
            periodSeconds: 5
            timeoutSeconds: 5
          # It also passes while the peer replays its log or waits for others, so no startup probe is needed.
          livenessProbe:
            httpGet: {path: /healthz, port: 7480}
            timeoutSeconds: 10
            failureThreshold: 6
          lifecycle:
            # SIGTERM closes the gateways at once, and Services take a moment to drop the pod.
            preStop: {sleep: {seconds: 10}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - name: secrets
          secret: {secretName: rondo, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
