"""Generates fairshare.v1 from the repository's proto files whenever the package is built."""

import shutil
from importlib import resources
from pathlib import Path

from grpc_tools import protoc
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class GenerateMessages(BuildHookInterface):
    def initialize(self, version, build_data):
        root = Path(self.root)
        if (root / "PKG-INFO").exists():
            return  # A source distribution has the modules already, and no proto files.
        protos = root.parent.parent / "proto"
        files = sorted(protos.glob("fairshare/v1/*.proto"))
        if not files:
            raise RuntimeError(f"{protos} has no proto files; build from a whole checkout")
        source = root / "src"
        package = source / "fairshare" / "v1"
        shutil.rmtree(package, ignore_errors=True)
        includes = [f"-I{protos}", f"-I{resources.files('grpc_tools') / '_proto'}"]
        outputs = [f"--python_out={source}", f"--pyi_out={source}"]
        if protoc.main(["protoc", *includes, *outputs, *map(str, files)]) != 0:
            raise RuntimeError("protoc failed")
        (package / "__init__.py").touch()
