# Debian 12 with micromamba, as in CI. `make env-dev` adds Python, PoCL and Node.js.
FROM mambaorg/micromamba:debian12-slim AS micromamba

FROM debian:12
ENV LANG=C.UTF-8
COPY --from=micromamba /bin/micromamba /usr/local/bin/
COPY .ci/packages.txt /tmp/
RUN apt-get update \
    && xargs apt-get install --yes --no-install-recommends ca-certificates < /tmp/packages.txt \
    && git config --system --add safe.directory '*'
