"""Where release 0.1.0 had `PluginInstaller`."""

from ..install.plugin_installer import PluginInstaller

__all__ = ["PluginInstaller"]
