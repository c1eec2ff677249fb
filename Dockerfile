# The full image has a compiler, for platforms on which a dependency has no wheel.
FROM python:3.11-bookworm AS build
RUN python -m venv /opt/gridsieve
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY gridsieve gridsieve
RUN /opt/gridsieve/bin/pip install --no-cache-dir .

FROM python:3.11-slim-bookworm
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --create-home --uid 10001 gridsieve && install -d -o gridsieve -g gridsieve /data /dashboard
COPY --from=build /opt/gridsieve /opt/gridsieve
ENV PATH=/opt/gridsieve/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
EXPOSE 8470 9464
CMD ["gridsieve", "run"]
