FROM python:3.12.11-slim-bookworm AS base
# Kernels are compiled for any processor of this architecture, so that they load on machines other than the builder.
ENV PATH=/opt/streamguard/bin:$PATH \
    STREAMGUARD_CACHE_DIR=/opt/streamguard/kernels \
    NUMBA_CPU_NAME=generic

FROM base AS build
WORKDIR /source
COPY pyproject.toml requirements.lock README.md ./
COPY streamguard streamguard
# polars prefers the runtime that `rtcompat` brings. Its usual one needs AVX2.
RUN python -m venv /opt/streamguard \
    && /opt/streamguard/bin/pip install --no-cache-dir -c requirements.lock ".[fast,mqtt,registry]" "polars[rtcompat]"
RUN streamguard compile && chmod -R a+rX "$STREAMGUARD_CACHE_DIR"

FROM base
COPY --from=build /opt/streamguard /opt/streamguard
RUN useradd --uid 10001 --no-create-home streamguard && install -d -o streamguard -g streamguard -m 700 /data
USER 10001
# The only place that is written to.
VOLUME /data
WORKDIR /data
EXPOSE 9464
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9464/healthz')"]
ENTRYPOINT ["streamguard"]
CMD ["run", "--state", "/data/state", "--rejects", "/data/rejects.jsonl", "--metrics", "0.0.0.0:9464"]
