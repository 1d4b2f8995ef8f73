# To pin a digest: --build-arg BASE=node:24-slim@sha256:...
ARG BASE=node:24-slim

FROM ${BASE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund && npm cache clean --force
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
RUN npm run build && chmod 755 dist/tokenweir.js

FROM ${BASE}
LABEL org.opencontainers.image.title="tokenweir" \
      org.opencontainers.image.description="Keeps a cluster's AI calls within limits on requests, tokens and dollars"
ENV NODE_ENV=production
# With an arena for each thread, glibc keeps about 10 MB more.
ENV MALLOC_ARENA_MAX=1
WORKDIR /app
RUN ln -s /app/dist/tokenweir.js /usr/local/bin/tokenweir \
    && install -d -o 65532 -g 0 -m 770 /var/lib/tokenweir
ENV XDG_STATE_HOME=/var/lib
COPY --from=build /app/dist dist
# A number, so that the kubelet can tell that it is not root. Any other user works too.
USER 65532:65532
ENTRYPOINT ["tokenweir"]
CMD ["--help"]
