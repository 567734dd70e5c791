version: 1
group: postgresql.cnpg.io
fragments:
  member:
    - {path: cluster.name, to: Cluster.postgresql.cnpg.io}
kinds:
  Backup:
    references: &member
      - {path: spec, use: member}
    readiness:
      states:
        - {state: progressing, when: status.phase == pending|started|running|finalizing, message: <status.phase>}
  Cluster:
    references:
      - {path: "spec.bootstrap.{initdb,recovery,pg_basebackup}.secret.name", to: Secret, keys: &login [username, password]}
      - {path: spec.superuserSecret.name, to: Secret, keys: *login, when: ^.enableSuperuserAccess}
      - {path: "spec.managed.roles[].passwordSecret.name", to: Secret, keys: *login, strength: degraded}
      - {path: spec.bootstrap.recovery.backup.name, to: Backup.postgresql.cnpg.io, optionalIf: $.status.currentPrimary}
      - {path: "spec.bootstrap.initdb.*.secretRefs[].name", to: Secret, keysFrom: key}
      - {path: "spec.bootstrap.initdb.*.configMapRefs[].name", to: ConfigMap, keysFrom: key}
      - {path: "spec.certificates.{serverCASecret,serverTLSSecret,clientCASecret,replicationTLSSecret}", to: Secret}
      - {path: spec.backup.barmanObjectStore.**.name, to: Secret, keysFrom: key, when: key, strength: degraded, consequence: cannot back up without it}
      - {path: "spec.externalClusters[].**.name", to: Secret, keysFrom: key, when: key}
      - {path: "spec.{storage,walStorage}.storageClass", to: StorageClass.storage.k8s.io}
      - {path: spec.imageCatalogRef.name, to: [ImageCatalog.postgresql.cnpg.io, ClusterImageCatalog.postgresql.cnpg.io], kindFrom: kind}
      - {path: "spec.imagePullSecrets[].name", to: Secret, strength: degraded}
      - {path: spec.priorityClassName, to: PriorityClass.scheduling.k8s.io}
      - {path: spec.serviceAccountName, to: ServiceAccount}
      - {path: spec, use: container}
    provides:
      - {path: metadata.name, kind: Secret, name: <.>-app, when: no $.spec.bootstrap.*.secret}
      - {path: metadata.name, kind: Secret, name: <.>-superuser, when: [$.spec.enableSuperuserAccess, no $.spec.superuserSecret]}
      - {path: metadata.name, kind: Secret, name: <.>-ca}
      - {path: metadata.name, kind: Secret, name: <.>-server}
      - {path: metadata.name, kind: Secret, name: <.>-replication}
      - {path: metadata.name, kind: Service, name: <.>-rw}
      - {path: metadata.name, kind: Service, name: <.>-ro}
      - {path: metadata.name, kind: Service, name: <.>-r}
      - {path: metadata.name, kind: ServiceAccount, when: no $.spec.serviceAccountName}
    podLabelsFrom: spec.inheritedMetadata.labels
    podLabels: {cnpg.io/cluster: <metadata.name>, cnpg.io/podRole: instance, cnpg.io/instanceRole: primary}
    children: [Pod, Job.batch, PersistentVolumeClaim]
    readiness:
      states:
        - {state: suspended, when: "status.conditions[type=cnpg.io/hibernation].status == True"}
        - state: suspended
          when: metadata.annotations["cnpg.io/reconciliationLoop"] == disabled
          message: its reconciliation is disabled
  ClusterImageCatalog: {scope: Cluster, references: [], siblings: ImageCatalog.postgresql.cnpg.io, readiness: {status: never}}
  Database:
    references: *member
    readiness:
      states:
        - {state: progressing, when: no status.applied, message: [<status.message>, it is not applied yet]}
  ImageCatalog: {references: [], siblings: ClusterImageCatalog.postgresql.cnpg.io, readiness: {status: never}}
  Pooler:
    podTemplates: spec.template
    references:
      - {path: spec, use: member}
      - {path: spec.pgbouncer.authQuerySecret.name, to: Secret}
    provides:
      - {path: metadata.name, kind: Service}
    podLabels: {cnpg.io/poolerName: <metadata.name>}
    children: Deployment.apps
    readiness: {status: always}
  ScheduledBackup:
    references: *member
    readiness: {status: sometimes}
