# Workers that share a topic's partitions. A series' state follows its partition through Kafka, so scale at will,
# up to the number of partitions. Producers must key their messages by series.
apiVersion: v1
kind: ConfigMap
metadata:
  name: streamguard
data:
  streamguard.toml: |
    source = "kafka://kafka:9092/sensors"
    consumer_group = "streamguard"
    exactly_once = true
    wait_for_kafka = true
    output = "kafka://kafka:9092/sensors-judged"
    events = "kafka://kafka:9092/sensors-events"
    rejects = "kafka://kafka:9092/sensors-rejects"
    metrics = "0.0.0.0:9464"
    max_series = 50000  # for each worker, to stay within the memory limit below

    [[series]]
    match = "humidity*"
    valid_min = 0
    valid_max = 100
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamguard
spec:
  replicas: 3
  selector:
    matchLabels: {app: streamguard}
  template:
    metadata:
      labels: {app: streamguard}
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      containers:
        - name: streamguard
          image: registry.example.com/streamguard:0.2.0
          args: [run, --config=/etc/streamguard/streamguard.toml]
          envFrom:
            # For STREAMGUARD_KAFKA_SASL_PASSWORD and the like.
            - secretRef: {name: streamguard-kafka, optional: true}
          ports:
            - {name: streamguard, containerPort: 9464}
          readinessProbe:
            httpGet: {path: /readyz, port: streamguard}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: streamguard}
            initialDelaySeconds: 30
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 3Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: settings, mountPath: /etc/streamguard, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: streamguard}
---
# Names each worker, ready or not, for Prometheus to scrape.
apiVersion: v1
kind: Service
metadata:
  name: streamguard
  labels: {app: streamguard}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: streamguard}
  ports:
    - {name: metrics, port: 9464, targetPort: streamguard}
