# Name your two images here, then: kubectl apply --kustomize deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - manager.yaml
  - rooms.yaml
  # - root-rooms.yaml  # For Harbor tasks.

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
      # Your ingress's address, for the links in invites.
      # - BASHPAR_PUBLIC_URL=https://league.example.org
      # For rooms and agents with images of their own: where those are kept, and what builds them.
      # - BASHPAR_KUBERNETES_REGISTRY=registry.example.com/bashpar-images
      # - DOCKER_HOST=tcp://builder.example.com:2376
      # - DOCKER_TLS_VERIFY=1
      # - DOCKER_CERT_PATH=/builder
      # For Harbor tasks, as well as those.
      # - BASHPAR_KUBERNETES_ROOT_NAMESPACE=bashpar-root-rooms
