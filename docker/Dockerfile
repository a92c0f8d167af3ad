# From the top of the checkout: docker build -f docker/Dockerfile -t fairshare .
ARG BASE=debian:12-slim

FROM $BASE AS build
WORKDIR /src
# A layer of its own, so that a change to the code installs nothing again.
COPY scripts/setup scripts/setup
RUN scripts/setup dpkg-dev file
COPY . .
RUN cmake -S . -B build -G Ninja -DFAIRSHARE_TESTS=OFF && scripts/package

# Only for failover.yaml.
FROM $BASE AS etcd
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends etcd-server \
 && rm -rf /var/lib/apt/lists/*
USER etcd

FROM $BASE
COPY --from=build /src/build/package/*.deb /tmp/
# The account has a fixed id, so that volumes keep their owner from one image to the next.
# A new volume takes the owner of the directory that it covers.
RUN useradd --uid 10001 --user-group --home-dir /var/lib/fairshare --shell /usr/sbin/nologin fairshare \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends tini /tmp/*.deb \
 && rm -rf /tmp/*.deb /var/lib/apt/lists/* /var/cache/apt/archives/*.deb /var/cache/apt/*.bin \
 && install -d -o fairshare -g fairshare -m 700 /var/lib/fairshare-agent /var/lib/fairshare-join
USER 10001:10001
ENV HOME=/var/lib/fairshare
WORKDIR /tmp
EXPOSE 7411 7412
# tini reaps the orphans of commands.
ENTRYPOINT ["tini", "-s", "--", "fairshare"]
CMD ["dev"]
