FROM python:3.12-slim AS build
ARG EXTRAS=postgres,formats
COPY pyproject.toml requirements.lock README.md /source/
COPY shared /source/shared
COPY server /source/server
COPY client /source/client
RUN python -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --constraint /source/requirements.lock "/source[$EXTRAS]"

FROM python:3.12-slim
COPY --from=build /opt/venv /opt/venv
COPY deploy/provision.py deploy/study.toml /opt/covey/
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home covey \
    && install -d -o covey -m 0700 /covey/password /covey/coordinator /covey/public /covey/site /covey/secret /covey/call \
        /covey/handover/analyst /covey/handover/north /covey/handover/harbour /covey/handover/valley
ENV PATH=/opt/venv/bin:$PATH NUMBA_CACHE_DIR=/home/covey/.cache/numba PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/covey
CMD ["covey", "--help"]
