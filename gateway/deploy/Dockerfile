# Packs an unpacked release. From its top folder: docker build -f deploy/Dockerfile -t hapax .
# This file has not been run with a container engine.
FROM eclipse-temurin:25-jre

RUN useradd --system --uid 10124 --home-dir /var/lib/hapax --create-home hapax
COPY hapax LICENSE /opt/hapax/
COPY lib /opt/hapax/lib

# The image has no embedded ClickHouse, so set HAPAX_CLICKHOUSE. Half the memory is left to the key files.
ENV PATH=/opt/hapax:$PATH \
    HAPAX_HOST=0.0.0.0 \
    HAPAX_DATA=/var/lib/hapax \
    HAPAX_JAVA_OPTS=-XX:MaxRAMPercentage=50
USER 10124
VOLUME /var/lib/hapax
EXPOSE 8124

HEALTHCHECK --start-period=5m \
    CMD ["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/${HAPAX_PORT:-8124} && printf 'GET /admin/health HTTP/1.0\\r\\n\\r\\n' >&3 && head -1 <&3 | grep -q ' 200 '"]
ENTRYPOINT ["hapax"]
CMD ["serve"]
