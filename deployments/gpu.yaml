# Qwen2.5 7B -> 32B on vLLM, for the nodes of cluster.yaml: `serve run deployments/gpu.yaml`.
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
      # Ends a request whose Controller has frozen. Above the sum of the `timeouts` below.
      RAY_SERVE_HAPROXY_TIMEOUT_SERVER_S: "600"
      # A reload keeps open requests for this long.
      RAY_SERVE_HAPROXY_HARD_STOP_AFTER_S: "600"
      # Splicing keeps HAProxy 2.8 from noticing that a client has hung up, and Serve has no setting
      # for it. So a second line rides on Serve's usual value. It can go when either is mended.
      RAY_SERVE_HAPROXY_RETRY_ON: "conn-failure\n    no option splice-request"
      RAY_SERVE_DEPLOYMENT_ACTOR_HEALTH_CHECK_PERIOD_S: "2"  # How soon a dead Budget is noticed.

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
      # bundle: /mnt/veroic/bundles/first
      # record: /mnt/veroic/recordings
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
          replicas: "1:8"  # From "0:8" it costs nothing while idle, and takes minutes to wake.
          max_concurrency: 64
          autoscaling: {target_ongoing_requests: 24, downscale_delay_s: 300}
