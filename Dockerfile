FROM python:3.12-slim AS build
RUN python -m venv /opt/plantwatch
ENV PATH=/opt/plantwatch/bin:$PATH PIP_NO_CACHE_DIR=1
# The CPU build, in a layer of its own: it is the largest part, and changes least.
RUN pip install torch --index-url https://download.pytorch.org/whl/cpu
COPY pyproject.toml README.md /source/
COPY api /source/api
COPY connectors /source/connectors
COPY models /source/models
COPY daemon /source/daemon
RUN pip install "/source[fast]"

FROM python:3.12-slim
# LightGBM needs the system's OpenMP library.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/plantwatch --create-home plantwatch
COPY --from=build /opt/plantwatch /opt/plantwatch
# Inside a container, loopback would be out of everyone's reach. Publishing the port is what exposes it.
ENV PATH=/opt/plantwatch/bin:$PATH \
    PLANTWATCH_HTTP__LISTEN=0.0.0.0:8460 \
    PLANTWATCH_STATE__DIR=/var/lib/plantwatch/state
USER 10001:10001
WORKDIR /var/lib/plantwatch
VOLUME /var/lib/plantwatch
EXPOSE 8460
ENTRYPOINT ["plantwatch"]
CMD ["demo"]
