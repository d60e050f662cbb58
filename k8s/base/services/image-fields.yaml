# The runner reads its own image from this annotation, so `images` must change it too.
images:
  - kind: Deployment
    path: spec/template/metadata/annotations/workyard-image
