apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: layerwatch
resources: [collectors.yaml, job-runner.yaml, services.yaml]
images:
  - name: layerwatch
    newName: your-registry.invalid/layerwatch # where you pushed the image that you built
