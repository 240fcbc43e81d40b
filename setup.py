"""Ships the start-up hook, which setup.cfg cannot place at the top of site-packages."""

from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

HOOK = "tf2onnx_floordiv.pth"


class BuildWithHook(build_py):
    def run(self) -> None:
        super().run()
        # An editable wheel discards build_lib and packs only what lies in install_lib.
        target = self.get_finalized_command("install").install_lib if self.editable_mode else self.build_lib
        self.copy_file(HOOK, str(Path(target, HOOK)))


setup(cmdclass={"build_py": BuildWithHook})
