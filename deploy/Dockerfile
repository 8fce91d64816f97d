# From the repository's root: docker build -f deploy/Dockerfile -t rondo .
FROM docker.io/library/golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /rondo ./cmd/rondo && mkdir /data

FROM scratch
COPY --from=build /rondo /rondo
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
# A peer listens beyond loopback only with a ring key: mount one, and set RONDO_RING_KEY_FILE.
ENV RONDO_DATA=/data RONDO_LISTEN=0.0.0.0:7400,[::]:7400
VOLUME /data
EXPOSE 7400
ENTRYPOINT ["/rondo"]
CMD ["start"]
