FROM debian:bookworm-slim
COPY python /opt/python
COPY java /opt/java
COPY clients /clients
ENV PATH=/opt/python/bin:/opt/java/bin:/usr/bin:/bin LD_LIBRARY_PATH=/opt/python/lib
USER 1000
