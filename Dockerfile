# Veroic with vLLM, for every node of cluster.yaml and deployments/rayservice.yaml.
# vLLM compiles some kernels on first use, so the base has CUDA's compiler.
FROM nvidia/cuda:13.0.1-devel-ubuntu24.04

# Ray's launcher needs rsync and ssh, KubeRay's probes wget, and the code sandbox bubblewrap.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        bubblewrap openssh-client python3-venv rsync wget \
    && rm -rf /var/lib/apt/lists/*

# The Python and the versions that the tests run on. Ubuntu has another Python, so uv fetches it.
ENV PATH=/opt/venv/bin:$PATH \
    UV_PYTHON_INSTALL_DIR=/opt/python \
    VIRTUAL_ENV=/opt/venv
WORKDIR /opt/veroic
# The dependencies first, so that a change to Veroic rebuilds only a small layer.
COPY constraints.txt pyproject.toml ./
RUN python3 -m venv /opt/uv \
    && /opt/uv/bin/pip install --no-cache-dir --constraint constraints.txt uv \
    && /opt/uv/bin/uv venv --no-cache --seed --python 3.11 /opt/venv \
    && /opt/uv/bin/uv pip install --no-cache --compile-bytecode --constraint constraints.txt \
        --requirement pyproject.toml --extra aws --extra vllm

COPY . .
RUN /opt/uv/bin/uv pip install --no-cache --compile-bytecode --no-deps .

ENV HOME=/home/ubuntu \
    HF_HOME=/mnt/veroic/models \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_worker_niceness=0 \
    VLLM_NO_USAGE_STATS=1
USER 1000:1000
CMD ["veroic", "--help"]
