# From the repository's root: docker build -f deploy/containers/Dockerfile -t postlion .

FROM python:3.11-slim-bookworm AS build
# Such as "[images]" or "[deep]".
ARG EXTRAS=""
COPY . /source
RUN python -m venv /opt/postlion && /opt/postlion/bin/pip install --no-cache-dir "/source${EXTRAS}"

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --user-group --home-dir /var/lib/postlion --no-create-home postlion \
    && install -d -o postlion -g postlion -m 750 /var/lib/postlion
COPY --from=build /opt/postlion /opt/postlion
ENV PATH=/opt/postlion/bin:$PATH
USER 10001:10001
VOLUME /var/lib/postlion
# SMTP, milter, metrics and the console. Each stays on loopback unless the settings say otherwise.
EXPOSE 10025 10027 10029 10080
ENTRYPOINT ["postlion"]
CMD ["serve"]
