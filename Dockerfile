FROM python:3.11-slim

# The build of torch: cpu, or a CUDA one such as cu130.
ARG TORCH=cpu

# The environment belongs to root and lies outside any home, so that `docker run --user` works with any user.
RUN useradd --create-home --uid 1000 lab \
    && install --directory --owner lab --mode 1777 /data \
    && python -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH

WORKDIR /opt/source
COPY constraints.txt ./
RUN pip install --no-cache-dir --index-url "https://download.pytorch.org/whl/${TORCH}" \
    "$(grep '^torch==' constraints.txt)"

COPY pyproject.toml README.md LICENSE ./
COPY agents agents
COPY configs configs
COPY experiments experiments
COPY shaping shaping
RUN pip install --no-cache-dir --constraint constraints.txt .

USER 1000
WORKDIR /data
ENTRYPOINT ["shaping-lab"]
CMD ["shaping=potential", "env=minigrid"]
