# Veroic on AWS, for `ray up cluster.yaml`. Replace each YOUR_... value first: docs/deployment.md.
#
# Only the `jobs` nodes declare CPUs. Serving asks for GPUs and `gateway` slots, and every task of
# a job asks for a CPU, so a job cannot be placed on a node that serves.
cluster_name: veroic
max_workers: 16
upscaling_speed: 4
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false
  use_internal_ips: true  # No node gets a public address, so run `ray up` inside the VPC.

auth:
  ssh_user: ubuntu

docker:
  image: YOUR_REGISTRY/veroic:0.1.0  # Built from the Dockerfile.
  container_name: veroic
  pull_before_run: true
  run_options:
    - --ulimit nofile=65536:65536
    - --env-file /tmp/ray_tmp_mount/veroic/etc/veroic/secrets.env  # The host's copy of the mount.
    - --env RAY_AUTH_MODE=token
    - --volume /mnt/veroic:/mnt/veroic

# RAY_AUTH_TOKEN, VEROIC_API_KEY, VEROIC_ADMIN_KEY and HF_TOKEN, one NAME=VALUE on each line.
file_mounts:
  /etc/veroic/secrets.env: ~/.config/veroic/secrets.env

initialization_commands:
  # Without NVIDIA's runtime, Ray would start a container that sees no GPU, and say nothing.
  - >-
    ! nvidia-smi >/dev/null 2>&1 || docker info -f '{{.Runtimes}}' | grep -q nvidia-container-runtime ||
    { echo "Docker has no NVIDIA runtime: add the NVIDIA Container Toolkit to the AMI" >&2; false; }
  # Shared storage for the ledger, recordings, bundles and model weights.
  - >-
    mountpoint -q /mnt/veroic || (sudo mkdir -p /mnt/veroic &&
    sudo mount -t nfs4 -o nfsvers=4.1,hard,noresvport YOUR_EFS_DNS_NAME:/ /mnt/veroic &&
    sudo chown 1000:1000 /mnt/veroic)

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0, gateway: 4}
    node_config: &node
      InstanceType: m7i.2xlarge
      # Ubuntu with Docker, an NFS client, an NVIDIA driver for CUDA 13, and the NVIDIA Container
      # Toolkit after `nvidia-ctk runtime configure --runtime=docker`.
      ImageId: YOUR_AMI_ID
      # Ray's default profile is for the head alone, and cannot pass a role to the workers.
      IamInstanceProfile: {Arn: YOUR_HEAD_PROFILE_ARN}
      SubnetIds: [YOUR_PRIVATE_SUBNET_ID]
      SecurityGroupIds: [YOUR_SECURITY_GROUP_ID]  # Left out, Ray makes one with SSH open to all.
      MetadataOptions: {HttpTokens: required}
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}
  gateway:  # Controller replicas beyond the head's four.
    min_workers: 0
    max_workers: 2
    resources: {CPU: 0, gateway: 6}
    node_config: &worker
      <<: *node
      InstanceType: c7i.2xlarge
      IamInstanceProfile: {Arn: YOUR_WORKER_PROFILE_ARN}  # For `s3://` paths.
  small-gpu:
    min_workers: 1
    max_workers: 8
    resources: {CPU: 0, GPU: 1, "accelerator_type:A10G": 1}
    node_config: {<<: *worker, InstanceType: g5.2xlarge}
  large-gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 0, GPU: 4, "accelerator_type:L40S": 1}
    node_config: {<<: *worker, InstanceType: g6e.12xlarge}
  jobs:
    min_workers: 0
    max_workers: 2
    resources: {CPU: 16}
    node_config: {<<: *worker, InstanceType: m7i.4xlarge}

# The image has everything. Left out, these would install Ray's nightly build.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --object-manager-port=8076 --metrics-export-port=8080
    --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
# A `jobs` node has no proxy of its own, so its jobs call Veroic on the head.
worker_start_ray_commands:
  - ray stop
  - >-
    VEROIC_URL=http://$RAY_HEAD_IP:8000
    ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076 --metrics-export-port=8080
