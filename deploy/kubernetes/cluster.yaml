# A standing Dask cluster for the operator, and a job that runs on it. Nothing is reachable from outside the namespace.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: cpgtrace
spec:
  scheduler:
    spec:
      containers:
        - name: scheduler
          image: &image registry.example.org/cpgtrace:0.3.1
          args: [dask, scheduler]
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          securityContext: &unprivileged {runAsNonRoot: true, allowPrivilegeEscalation: false}
    service:
      type: ClusterIP
      selector: {dask.org/cluster-name: cpgtrace, dask.org/component: scheduler}
      ports:
        - {name: tcp-comm, port: 8786, protocol: TCP, targetPort: tcp-comm}
        - {name: http-dashboard, port: 8787, protocol: TCP, targetPort: http-dashboard}
  worker:
    replicas: 8
    spec:
      containers:
        - name: worker
          image: *image
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "2", --memory-limit, 30GiB]
          envFrom:
            - secretRef: {name: cpgtrace-storage}
          resources:
            limits: {cpu: "2", memory: 32Gi}
          securityContext: *unprivileged
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cpgtrace
spec:
  podSelector:
    matchLabels: {dask.org/cluster-name: cpgtrace}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: dask-operator}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: cpgtrace
spec:
  backoffLimit: 3
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: cpgtrace
          image: registry.example.org/cpgtrace:0.3.1
          args: [cpgtrace, run, "s3://your-bucket/job.toml", --out, "s3://your-bucket/results", --scheduler, "tcp://cpgtrace-scheduler:8786"]
          envFrom:
            - secretRef: {name: cpgtrace-storage}
          resources:
            limits: {cpu: "2", memory: 8Gi}
          securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false}
