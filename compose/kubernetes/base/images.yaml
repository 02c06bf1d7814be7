# An overlay that names the fleet's image thereby names the runner's too.
images:
  - kind: Deployment
    path: spec/template/metadata/annotations/overstory.runner-image
