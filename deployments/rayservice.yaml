# Veroic on Kubernetes with KubeRay 1.6 or later. Replace each YOUR_... value and create the
# `veroic` secret first: docs/deployment.md. Both services are reachable only inside the cluster.
#
# Only the `jobs` pods declare CPUs to Ray, so a job cannot be placed on a pod that serves.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: veroic
spec:
  accessModes: [ReadWriteMany]
  storageClassName: YOUR_SHARED_STORAGE_CLASS
  resources:
    requests: {storage: 1Ti}
---
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: veroic
spec:
  # A second cluster beside the first would share its ledger and need twice the GPUs.
  upgradeStrategy: {type: None}
  rayClusterConfig:
    rayVersion: "2.60.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {idleTimeoutSeconds: 300}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams:
        num-cpus: "0"
        num-gpus: "0"  # On a GPU node, a CUDA image sees the GPUs without asking for them.
        resources: '"{\"gateway\": 4}"'
      template:
        spec:
          <<: &pod
            terminationGracePeriodSeconds: 330
            securityContext: {runAsNonRoot: true, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch}
            volumes:
              - name: shared
                persistentVolumeClaim: {claimName: veroic}
          containers:
            - <<: &container
                name: ray
                image: YOUR_REGISTRY/veroic:0.1.0
                envFrom:
                  - secretRef: {name: veroic}
                volumeMounts:
                  - {name: shared, mountPath: /mnt/veroic}
                securityContext: {allowPrivilegeEscalation: false}
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8000}
                - {name: metrics, containerPort: 8080}
              resources:
                limits: {cpu: "8", memory: 24Gi}
    workerGroupSpecs:
      - groupName: gateway
        replicas: 0
        minReplicas: 0
        maxReplicas: 2
        rayStartParams:
          num-cpus: "0"
          num-gpus: "0"
          resources: '"{\"gateway\": 6}"'
        template:
          spec:
            <<: *pod
            containers:
              - <<: *container
                resources:
                  limits: {cpu: "7", memory: 12Gi}
      - groupName: small-gpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 8
        rayStartParams:
          num-cpus: "0"
          resources: '"{\"accelerator_type:A10G\": 1}"'
        template:
          spec:
            <<: *pod
            nodeSelector: {node.kubernetes.io/instance-type: g5.2xlarge}
            tolerations: &gpu-nodes
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - <<: *container
                resources:
                  limits: {cpu: "7", memory: 26Gi, nvidia.com/gpu: "1"}
      - groupName: large-gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams:
          num-cpus: "0"
          resources: '"{\"accelerator_type:L40S\": 1}"'
        template:
          spec:
            <<: *pod
            nodeSelector: {node.kubernetes.io/instance-type: g6e.12xlarge}
            tolerations: *gpu-nodes
            containers:
              - <<: *container
                resources:
                  limits: {cpu: "44", memory: 320Gi, nvidia.com/gpu: "4"}
      - groupName: jobs
        replicas: 0
        minReplicas: 0
        maxReplicas: 2
        rayStartParams: {num-gpus: "0"}
        template:
          spec:
            <<: *pod
            containers:
              - <<: *container
                env:  # This pod has no proxy of its own.
                  - {name: VEROIC_URL, value: "http://veroic-serve-svc:8000"}
                resources:
                  limits: {cpu: "14", memory: 48Gi}
  # The same as gpu.yaml. A change here is applied to the running cluster.
  serveConfigV2: |
    proxy_location: EveryNode
    http_options:
      host: 0.0.0.0
      port: 8000
    controller_options:
      runtime_env: &haproxy
        env_vars:
          RAY_SERVE_ENABLE_HA_PROXY: "1"
          RAY_SERVE_THROUGHPUT_OPTIMIZED: "1"
          RAY_SERVE_HAPROXY_NBTHREAD: "1"
          RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S: "20"
          RAY_SERVE_HAPROXY_TIMEOUT_SERVER_S: "600"
          RAY_SERVE_HAPROXY_HARD_STOP_AFTER_S: "600"
          RAY_SERVE_HAPROXY_RETRY_ON: "conn-failure\n    no option splice-request"
          RAY_SERVE_DEPLOYMENT_ACTOR_HEALTH_CHECK_PERIOD_S: "2"
    applications:
      - name: veroic
        import_path: veroic.serving.app:build
        runtime_env: *haproxy
        autoscaling_policy:
          policy_function: veroic.serving.autoscaling:policy
        args:
          # budget: 0.05
          burst: 10
          state: /mnt/veroic/state
          timeouts: {default_seconds: 300, enhanced_seconds: 240, drain_seconds: 300}
          replicas: "2:16"
          ray_actor_options: {resources: {gateway: 1}}
          default:
            source: Qwen/Qwen2.5-7B-Instruct
            vllm:
              accelerator_type: A10G
              engine_kwargs:
                tensor_parallel_size: 1
                max_model_len: 16384
                enable_prefix_caching: true
                enable_auto_tool_choice: true
                tool_call_parser: hermes
          enhanced:
            source: Qwen/Qwen2.5-32B-Instruct
            vllm:
              accelerator_type: L40S
              placement_group_config: {bundle_per_worker: {GPU: 1}, strategy: STRICT_PACK}
              engine_kwargs:
                tensor_parallel_size: 2
                max_model_len: 32768
                enable_prefix_caching: true
                enable_auto_tool_choice: true
                tool_call_parser: hermes
          pools:
            default:
              replicas: "1:8"
              max_concurrency: 128
              autoscaling: {target_ongoing_requests: 32, downscale_delay_s: 300}
            enhanced:
              replicas: "1:8"
              max_concurrency: 64
              autoscaling: {target_ongoing_requests: 24, downscale_delay_s: 300}
