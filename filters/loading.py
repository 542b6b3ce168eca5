"""Build the filters that the settings name, from the active model version."""

from postlion import PostlionError
from postlion.filters.campaigns.campaign import Campaign
from postlion.filters.corrections import Corrections
from postlion.filters.dbn_svdd import DbnSvdd, NoveltyModel
from postlion.filters.deep import DeepFilter
from postlion.filters.disguise import Disguise
from postlion.filters.evidence import EvidenceBuilder
from postlion.filters.features import FEATURES_VERSION
from postlion.filters.gtube import Gtube
from postlion.filters.linear import LinearModel
from postlion.filters.settings import ChainSettings, FilterOptions
from postlion.filters.starter_model import starter_version
from postlion.filters.tsvm_nb import TsvmNb
from postlion.filters.verdict import AnyFilter
from postlion.store.models import ModelStore, Version
from postlion.store.overlay import read_overlay


def active_version(settings: ChainSettings) -> Version:
    return usable(ModelStore(settings.state_dir).active() or starter_version())


def usable(version: Version) -> Version:
    if version.features != FEATURES_VERSION:
        raise PostlionError(
            f"model {version.name} was trained on features version {version.features}, and this "
            f"release makes version {FEATURES_VERSION}; run `postlion train` again"
        )
    return version


def build_filters(settings: ChainSettings, version: Version) -> list[AnyFilter]:
    evidence = EvidenceBuilder(settings)
    try:
        steps = (_build(options, version) or evidence.build(options) for options in settings.chain)
        return [step for step in steps if step]
    except (KeyError, TypeError, ValueError) as error:
        raise PostlionError(
            f"model {version.name} is damaged ({error!r}); run `postlion train` again"
        ) from error


def build_corrections(settings: ChainSettings) -> list[AnyFilter]:
    """The last steps of every chain, once anything has been corrected."""
    overlay = read_overlay(settings.state_dir)
    if overlay and overlay.features != FEATURES_VERSION:
        raise PostlionError("the corrections are of other features; run `postlion train` again")
    if not overlay:
        return []
    tag = settings.thresholds.tag
    campaign = settings.campaign and Campaign.load(settings.campaign, settings.state_dir, tag)
    return [*([campaign] if campaign else []), Corrections(overlay, tag)]


def _build(options: FilterOptions, version: Version) -> AnyFilter | None:
    """None for a model that has not been trained, or that earned no weight."""
    match options.filter:
        case "gtube":
            return Gtube()
        case "tsvm-nb":
            return TsvmNb(LinearModel.from_stored(version.models[TsvmNb.name]))
        case "dbn-svdd":
            novelty = version.models.get(options.filter)
            return DbnSvdd(NoveltyModel.from_stored(novelty)) if novelty else None
        case "sda" | "ernie-capsnet":
            deep = version.models.get(options.filter)
            return DeepFilter.from_stored(options, deep) if deep else None
        case "disguise":
            return Disguise()
        case _:
            return None
