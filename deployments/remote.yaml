# In front of two OpenAI-compatible servers that are already running. Their keys, if they need any,
# come from VEROIC_DEFAULT_API_KEY and VEROIC_ENHANCED_API_KEY. HAProxy mode needs Linux.
proxy_location: HeadOnly
http_options:
  host: 127.0.0.1
  port: 8000

controller_options:
  runtime_env:
    env_vars: &haproxy
      RAY_SERVE_ENABLE_HA_PROXY: "1"
      RAY_SERVE_THROUGHPUT_OPTIMIZED: "1"
      RAY_SERVE_HAPROXY_NBTHREAD: "1"
      RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S: "20"
      RAY_SERVE_DEPLOYMENT_ACTOR_HEALTH_CHECK_PERIOD_S: "2"  # How soon a dead Budget is noticed.
      # At the usual 16 KB, a long prompt reaches the Controller in a dozen pieces.
      RAY_SERVE_HAPROXY_TUNE_BUFSIZE: "131072"
      RAY_SERVE_HAPROXY_METRICS_ENABLED: "0"
      # Above the longest request: a draft's time-out plus the enhanced call's.
      RAY_SERVE_HAPROXY_TIMEOUT_SERVER_S: "600"
      # Splicing keeps HAProxy 2.8 from noticing that a client has hung up, and it sends every request
      # to syslog. Until Serve has settings for these, two more lines ride on its usual value.
      RAY_SERVE_HAPROXY_RETRY_ON: |-
        conn-failure
        no option splice-request
        option dontlog-normal
      RAY_SERVE_DIRECT_INGRESS_MIN_DRAINING_PERIOD_S: "1"

applications:
  - name: veroic
    import_path: veroic.serving.app:build
    runtime_env:
      env_vars: *haproxy
    autoscaling_policy:
      policy_function: veroic.serving.autoscaling:policy
    args:
      default: http://127.0.0.1:8001/v1
      enhanced: http://127.0.0.1:8002/v1
      # budget: 0.05
      burst: 10
      replicas: 2  # Each uses at most one core, and one serves on while the other is replaced.
