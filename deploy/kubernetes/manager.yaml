apiVersion: v1
kind: Namespace
metadata:
  name: bashpar
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: manager
  namespace: bashpar
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  namespace: bashpar
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: manager
  namespace: bashpar
spec:
  selector: {app: manager}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: manager
  namespace: bashpar
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: manager}
  template:
    metadata:
      labels: {app: manager}
    spec:
      serviceAccountName: manager
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        # Otherwise each start would open the manager's private files to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: manager
          image: bashpar-manager
          ports: [{name: http, containerPort: 8470}]
          envFrom:
            - configMapRef: {name: settings}
            # BASHPAR_DATABASE_URL, BASHPAR_BLOB_URL, the registry's login and providers' keys.
            - secretRef: {name: secrets, optional: true}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - {name: BASHPAR_ADVERTISE_URL, value: "http://$(POD_IP):8470"}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: builder, mountPath: /builder, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: data}
        - name: tmp
          emptyDir: {}
        # ca.pem, cert.pem and key.pem, for a Docker engine that builds images.
        - name: builder
          secret: {secretName: builder, optional: true}
