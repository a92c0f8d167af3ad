# All that a build needs, on any Linux. See docs/building.md.
name: fairshare
channels: [conda-forge, nodefaults]
dependencies:
  - cxx-compiler
  - cmake
  - ninja
  - ccache
  - pkg-config
  - libgrpc
  - libprotobuf
  - libabseil
  - re2
  - spdlog
  - yaml-cpp
  - pugixml
  - nlohmann_json
  - cli11
  - util-linux
  - libutf8proc
  - libsqlite
  - openssl
  - zlib
  - libjemalloc
  - libmicrohttpd
  - gnutls
  - prometheus-cpp
  - libcurl
  - libnghttp2
  - gtest
  - gmock
  - benchmark
