# Two images. docs/deploy.md has the commands, and `make test-cluster` builds and runs both.
#
#   --target server     `kern-kernel serve` and kern-router, for the Helm chart
#   --target notebook   JupyterLab with kern kernels, also for JupyterHub (the default)

FROM docker.io/library/golang:1.26-trixie AS go

# What cells can import. Add your own packages here, or in an image made from this one.
FROM docker.io/library/debian:trixie-slim AS base
# kern pulls images with curl.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl nodejs npm python3-venv tini \
 && rm -rf /var/lib/apt/lists \
 && useradd --create-home --uid 1000 jovyan \
 && install -d -o jovyan -g jovyan /home/jovyan/work
ENV PATH=/opt/venv/bin:/usr/local/bin:/usr/bin:/usr/sbin LANG=C.UTF-8
RUN python3 -m venv /opt/venv \
 && pip install --no-cache-dir kern-sandbox==0.2.49 debugpy==1.8.23 ipython==9.19.1 \
        ipywidgets==8.1.9 matplotlib==3.11.2 numpy==2.4.6 pandas==3.1.2
EXPOSE 8888

FROM base AS tools
COPY --from=go /usr/local/go /usr/local/go
ENV PATH=/usr/local/go/bin:$PATH CGO_ENABLED=0

FROM tools AS build
COPY . /src
WORKDIR /src
RUN pip install --no-cache-dir --no-deps --prefix /out/venv . \
 && go build -trimpath -buildvcs=false -ldflags='-s -w' -o /out/kern-router ./cmd/kern-router \
 && python3 scripts/notices.py kern-router > /out/kern-router-notices.txt

FROM base AS server
COPY --from=build /out/venv /opt/venv
COPY --from=build /out/kern-router /usr/local/bin/
COPY --from=build /out/kern-router-notices.txt /usr/local/share/doc/
USER 1000
WORKDIR /home/jovyan/work
ENTRYPOINT ["tini", "--"]
CMD ["kern-kernel", "serve", "--listen", "0.0.0.0:8888"]

FROM base AS lab
# A user's server must have the hub's major version. This is the one in JupyterHub's chart 4.4.0.
ARG JUPYTERHUB_VERSION=5.5.0
# JupyterLab brings ipykernel, whose kernel has no sandbox: it goes.
RUN pip install --no-cache-dir jupyterlab==4.7.0 jupyterhub==$JUPYTERHUB_VERSION \
 && pip uninstall -y ipykernel

FROM lab AS notebook
COPY --from=build /out/venv /opt/venv
# The home folder itself is never given to a box, so notebooks live one level down.
USER 1000
WORKDIR /home/jovyan/work
ENTRYPOINT ["tini", "--"]
CMD ["jupyter", "lab", "--ip=0.0.0.0", "--no-browser"]
