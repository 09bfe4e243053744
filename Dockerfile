# An image with nothing but the two static programs. It needs no write access to its root.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH VERSION
RUN GOOS=linux GOARCH=$TARGETARCH deploy/build out

FROM scratch
COPY --from=build /src/out/ /usr/local/bin/
ENV PATH=/usr/local/bin
USER 65532:65532
EXPOSE 4710 4711 4712 4713
ENTRYPOINT ["lent-node"]
