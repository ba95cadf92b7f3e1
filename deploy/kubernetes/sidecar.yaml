# streamguard beside an application that knows nothing of it, and reads `sensors-clean` in place of `sensors`.
# State lives in Kafka with the consumer group, and rejects go to a topic, so the pod needs no disk.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: forecaster
spec:
  replicas: 1
  selector:
    matchLabels: {app: forecaster}
  template:
    metadata:
      labels: {app: forecaster}
    spec:
      terminationGracePeriodSeconds: 60
      containers:
        - name: application
          image: registry.example.com/forecaster:1.0.0
        - name: streamguard
          image: registry.example.com/streamguard:0.2.0
          args:
            - run
            - kafka://kafka:9092/sensors
            - --consumer-group=forecaster-streamguard
            - --wait-for-kafka
            - --treat=impute
            - --emit=clean
            - --output=kafka://kafka:9092/sensors-clean
            - --events=kafka://kafka:9092/sensors-events
            - --rejects=kafka://kafka:9092/sensors-rejects
            - --metrics=0.0.0.0:9464
            - --max-series=10000  # to stay within the memory limit below
          envFrom:
            # For STREAMGUARD_KAFKA_SASL_PASSWORD and the like.
            - secretRef: {name: streamguard-kafka, optional: true}
          ports:
            - {name: streamguard, containerPort: 9464}
          # No probes: a pod is out of its Service while any container is unready or restarting. Alert on the metrics.
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
