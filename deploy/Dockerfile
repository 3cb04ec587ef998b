# From the repository's root: docker build -f deploy/Dockerfile -t cpgtrace:0.3.1 .
FROM python:3.11.13-slim-bookworm

# LightGBM needs OpenMP. Debian keeps one version of it for each release.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md LICENSE deploy/constraints.txt /opt/cpgtrace/
COPY src /opt/cpgtrace/src
# The constraints pin every version.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --constraint /opt/cpgtrace/constraints.txt "/opt/cpgtrace[s3]" \
    && useradd --create-home --uid 10001 cpgtrace

USER 10001
WORKDIR /home/cpgtrace
ENV OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
CMD ["cpgtrace", "--help"]
