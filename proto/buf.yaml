version: v2
lint:
  use: [STANDARD, COMMENT_FIELD, COMMENT_RPC, COMMENT_SERVICE, COMMENT_MESSAGE]
  # Their names are gRPC's.
  ignore: [grpc]
breaking:
  use: [FILE]
