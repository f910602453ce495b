- id: certus
  name: certus
  description: Proves what is about to be pushed, or shows the input that breaks it.
  entry: certus pre-push
  language: python
  stages: [pre-push]
  pass_filenames: false
  always_run: true
  verbose: true
  minimum_pre_commit_version: "3.2.0"
