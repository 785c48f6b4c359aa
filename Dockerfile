FROM python:3.14-slim-trixie AS build
RUN python -m venv /opt/texcore
COPY . /source
RUN --mount=type=cache,target=/root/.cache/pip \
    /opt/texcore/bin/pip install --constraint /source/constraints.txt /source
RUN --mount=type=cache,target=/root/.cache/huggingface \
    /opt/texcore/bin/python -m texcore_worker.weights /opt/weights

FROM python:3.14-slim-trixie
# For the legends of overlays, where labels are not ASCII.
RUN apt-get update && apt-get install --yes --no-install-recommends fonts-dejavu-core && rm -r /var/lib/apt/lists
RUN useradd --uid 10001 --create-home texcore \
    && install -d -o texcore -g texcore /var/lib/texcore /var/cache/texcore
COPY --from=build /opt/weights /opt/weights
COPY --from=build /opt/texcore /opt/texcore
ENV PATH=/opt/texcore/bin:$PATH \
    TEXCORE_DATA_DIR=/var/lib/texcore \
    TEXCORE_WEIGHTS_DIR=/opt/weights \
    NUMBA_CACHE_DIR=/var/cache/texcore
USER 10001
WORKDIR /home/texcore
VOLUME ["/var/lib/texcore", "/var/cache/texcore"]
EXPOSE 8000
CMD ["texcore", "serve", "--host", "0.0.0.0"]
