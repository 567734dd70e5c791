version: 1
group: batch
native: true
kinds:
  CronJob:
    podTemplates: spec.jobTemplate.spec.template
    children: Job.batch
    readiness:
      status: sometimes
  Job:
    podTemplates: spec.template
    podLabels:
      job-name: <metadata.name>
      batch.kubernetes.io/job-name: <metadata.name>
    children: Pod
    readiness: {status: always}
