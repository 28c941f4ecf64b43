# JupyterLab with kern kernels. It also serves as JupyterHub's single-user image.
# UNTESTED: this image has not been built or run. docs/deploy.md has the commands.

FROM golang:1.26-bookworm AS go

FROM python:3.13-slim-bookworm AS wheel
COPY --from=go /usr/local/go /usr/local/go
ENV PATH=/usr/local/go/bin:$PATH
COPY . /src
RUN pip wheel --no-deps --wheel-dir /wheels /src

FROM node:24-bookworm-slim AS node

FROM python:3.13-slim-bookworm
COPY --from=node /usr/local/bin/node /usr/local/bin/node
COPY --from=node /usr/local/lib/node_modules/npm /usr/local/lib/node_modules/npm

# kern pulls images with curl. JupyterLab brings ipykernel, whose kernel has no sandbox: it goes.
RUN --mount=from=wheel,source=/wheels,target=/wheels \
    apt-get update \
 && apt-get install -y --no-install-recommends curl tini \
 && rm -rf /var/lib/apt/lists \
 && ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
 && pip install --no-cache-dir "$(echo /wheels/*.whl)[kern]" \
        jupyterlab jupyterhub ipywidgets matplotlib pandas \
 && pip uninstall -y ipykernel \
 && useradd --create-home --uid 1000 jovyan \
 && install -d -o jovyan -g jovyan /home/jovyan/work

# The home folder itself is never given to a box, so notebooks live one level down.
USER 1000
WORKDIR /home/jovyan/work
EXPOSE 8888
ENTRYPOINT ["tini", "--"]
CMD ["jupyter", "lab", "--ip=0.0.0.0", "--no-browser"]
