"""All of Ray: the application, its deployments and pools, autoscaling, metrics and launch."""
