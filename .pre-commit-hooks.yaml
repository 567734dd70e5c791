- id: prereq
  name: prereq check
  description: Finds broken references among Kubernetes manifests. Needs `prereq` on PATH.
  entry: prereq check
  # `language: rust` cannot install from a workspace that has no root package.
  language: system
  # A reference breaks in a file that did not change, as when its target's file is deleted.
  pass_filenames: false
  always_run: true
