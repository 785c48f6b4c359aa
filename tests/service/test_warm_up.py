import subprocess
import sys

SCRIPT = """
import importlib, pkgutil
import texcore, texcore_service.server
from texcore.kernels import compiling

warmed = len(compiling._compilers)
for module in pkgutil.walk_packages(texcore.__path__, "texcore."):
    importlib.import_module(module.name)
print(warmed, len(compiling._compilers))
"""


def test_the_server_imports_every_kernel_so_that_no_request_compiles_one():
    warmed, all_kernels = map(int, subprocess.check_output([sys.executable, "-c", SCRIPT]).split())
    assert warmed == all_kernels > 0
