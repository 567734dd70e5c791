FROM rust:1.95-trixie AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package prereq-cli --bin prereq

FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /source/target/release/prereq /usr/local/bin/prereq
# By number, so that the kubelet can verify `runAsNonRoot`.
USER 65532:65532
EXPOSE 8080 8443
ENTRYPOINT ["/usr/local/bin/prereq"]
CMD ["serve"]
