# Veroic with vLLM, for every node of cluster.yaml and deployments/rayservice.yaml.
# vLLM compiles some kernels on first use, so the base has CUDA's compiler.
FROM nvidia/cuda:13.0.1-devel-ubuntu24.04

# Ray's launcher needs rsync and ssh, KubeRay's probes wget, and the code sandbox bubblewrap.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        bubblewrap openssh-client python3-dev python3-venv rsync wget \
    && rm -rf /var/lib/apt/lists/*

ENV PATH=/opt/venv/bin:$PATH
# The large packages first, so that a change to Veroic rebuilds only a small layer.
# hadolint ignore=DL3013
RUN python3 -m venv /opt/venv \
    && pip install --no-cache-dir "ray[llm,rllib]==2.60.0" "boto3>=1.35"

WORKDIR /opt/veroic
COPY . .
# hadolint ignore=DL3013
RUN pip install --no-cache-dir ".[vllm]"

ENV HOME=/home/ubuntu \
    HF_HOME=/mnt/veroic/models \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_worker_niceness=0 \
    VLLM_NO_USAGE_STATS=1
USER 1000:1000
CMD ["veroic", "--help"]
