# Name your two images here, then: kubectl apply --kustomize deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [manager.yaml, rooms.yaml]

images:
  - name: bashpar-manager
    newName: registry.example.com/bashpar-manager
    newTag: "0.1.0"

configMapGenerator:
  - name: settings
    namespace: bashpar
    literals:
      - BASHPAR_KUBERNETES_IMAGE=registry.example.com/bashpar-sandbox@sha256:DIGEST
      - BASHPAR_SANDBOX=kubernetes
      - BASHPAR_MAX_LIVE_RUNS=32
