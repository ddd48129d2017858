# One machine, with both models in the embedded engine. `veroic serve` starts from this file.
proxy_location: HeadOnly
http_options:
  host: 127.0.0.1
  port: 8000

applications:
  - name: veroic
    import_path: veroic.serving.app:build
    autoscaling_policy:
      policy_function: veroic.serving.autoscaling:policy
    args:
      default: HuggingFaceTB/SmolLM2-360M-Instruct
      enhanced: HuggingFaceTB/SmolLM2-1.7B-Instruct
      # budget: 0.05
      burst: 10
