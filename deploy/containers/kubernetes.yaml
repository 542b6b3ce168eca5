# Gateways behind a Service, the console, and the daily digests, all sharing one PostgreSQL.
# Postfix, PostgreSQL and the Secret `postlion` are yours to supply: see docs/containers.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: postlion
data:
  postlion.yaml: |
    store: postgresql://postlion@postgresql/postlion  # Its password comes from PGPASSWORD.
    listen:
      smtp: 0.0.0.0:10025
      milter: 0.0.0.0:10027
      metrics: 0.0.0.0:10029
    allowed_clients: [10.0.0.0/8]  # The pods' and nodes' range. The NetworkPolicy narrows it.
    next_hop: postfix:10026
    workers: 2  # The default would count the node's cores.
    log_format: json
    console:
      listen: 0.0.0.0:10080
      url: https://spam.example.org
      proxies: [10.0.0.0/8]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: postlion
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app: postlion, role: gateway}
  template:
    metadata:
      labels: {app: postlion, role: gateway}
    spec:
      terminationGracePeriodSeconds: 45  # The pause below, and then stop_timeout.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: postlion, role: gateway}
      containers:
        - name: gateway
          args: [serve]
          ports:
            - {name: smtp, containerPort: 10025}
            - {name: milter, containerPort: 10027}
            - {name: metrics, containerPort: 10029}
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          lifecycle:
            preStop:  # The Service needs a moment to stop sending connections.
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: "1", memory: 512Mi}
          image: postlion:0.1.0
          envFrom:
            - secretRef: {name: postlion}
          volumeMounts:
            - {name: settings, mountPath: /etc/postlion, readOnly: true}
            - {name: state, mountPath: /var/lib/postlion}
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: settings, configMap: {name: postlion}}
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: postlion
spec:
  selector: {app: postlion, role: gateway}
  ports:
    - {name: smtp, port: 10025}
    - {name: milter, port: 10027}
    - {name: metrics, port: 10029}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: postlion
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: postlion, role: gateway}
---
# Whoever reaches the SMTP port can relay mail.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: postlion
spec:
  podSelector:
    matchLabels: {app: postlion, role: gateway}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: postfix}
      ports: [{port: smtp}, {port: milter}]
    - ports: [{port: metrics}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: postlion-console
spec:
  selector:
    matchLabels: {app: postlion, role: console}
  template:
    metadata:
      labels: {app: postlion, role: console}
    spec:
      containers:
        - name: console
          args: [console]
          ports:
            - {name: http, containerPort: 10080}
          readinessProbe:
            httpGet: {path: /login, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 512Mi}
          image: postlion:0.1.0
          envFrom:
            - secretRef: {name: postlion}
          volumeMounts:
            - {name: settings, mountPath: /etc/postlion, readOnly: true}
            - {name: state, mountPath: /var/lib/postlion}
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: settings, configMap: {name: postlion}}
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: postlion-console
spec:
  selector: {app: postlion, role: console}
  ports:
    - {name: http, port: 10080}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: postlion-digest
spec:
  schedule: "0 8 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        metadata:
          labels: {app: postlion, role: digest}
        spec:
          restartPolicy: Never
          containers:
            - name: digest
              args: [digest]
              image: postlion:0.1.0
              envFrom:
                - secretRef: {name: postlion}
              volumeMounts:
                - {name: settings, mountPath: /etc/postlion, readOnly: true}
                - {name: state, mountPath: /var/lib/postlion}
                - {name: tmp, mountPath: /tmp}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                readOnlyRootFilesystem: true
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          volumes:
            - {name: settings, configMap: {name: postlion}}
            - {name: state, emptyDir: {}}
            - {name: tmp, emptyDir: {}}
