"""Where release 0.1.0 had `Installer`."""

from ..install.installer import Check, Installer, Step

__all__ = ["Check", "Installer", "Step"]
