"""Reads the site again for a running daemon."""

from stirwave.errors import UserError
from stirwave.inference.binding import BoundModel
from stirwave.outputs.credentials import read_credentials
from stirwave.sensing.pipeline import Pipeline
from stirwave.site.file import Site, load_site


def load_again(site: Site) -> tuple[Site, tuple[BoundModel, ...]]:
    """Raises `UserError` if the file is wrong, or changes what only a restart can change."""
    assert site.path is not None
    new = load_site(site.path)
    before, after = _fixed_settings(site), _fixed_settings(new)
    if changed := [name for name in before if before[name] != after[name]]:
        raise UserError(f"a change to {changed[0]} needs a restart")
    read_credentials(new.outputs)  # so that the outputs cannot refuse what the pipeline has taken
    models = new.load_models()
    # A trial build finds faults, and imports what new detectors need, off the pipeline's thread.
    Pipeline(new.layout, models, presence=new.presence)
    return new, models


def _fixed_settings(site: Site) -> dict[str, object]:
    return {
        "the links' names or order": site.link_names,
        "a link's collector or sender": [(link.collector, link.sender) for link in site.links],
        "the [listen] address": site.listen.address,
        "the daemon's key": (site.listen.uses_curve, site.listen.secret_key_file),
        "[recording]": site.recording,
        "state_dir": site.state_dir,
    }
