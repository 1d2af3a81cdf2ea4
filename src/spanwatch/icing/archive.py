"""An archive's events, by the settings, to the tables of their types."""

import pandas as pd

from spanwatch.icing.centroids import describe_types, in_order_of_shape
from spanwatch.icing.edge import require_columns
from spanwatch.icing.paper import PARAMETERS
from spanwatch.icing.types import IcingTypes
from spanwatch.language import tr, trn
from spanwatch.outcome import Outcome
from spanwatch.settings.icing import TYPE_KEYS, IcingSettings
from spanwatch.tables.icing import CLUSTERS, LAYERS, TYPE_FIT

_ADVICE = "Pass the tables that `analyse` returns."


def classify(
    events: pd.DataFrame, features: pd.DataFrame, curves: pd.DataFrame, icing: IcingSettings
) -> Outcome:
    """The types of an archive's accepted events, with each type's centroid and curves.

    The frames are `icing_events`, `icing_features` and `icing_event_curves`. Returns the tables of
    `IcingTypes.evaluate` and of `centroids.describe_types`.
    """
    require_columns(events, ["event_id", "status"], "events", _ADVICE)
    require_columns(features, ["event_id", *PARAMETERS], "features", _ADVICE)
    require_columns(curves, ["event_id", "d"], "curves", _ADVICE)
    accepted, shapes = events[events["status"] == "accepted"], features[["event_id", *PARAMETERS]]
    outcome = cluster(accepted.merge(shapes, on="event_id"), icing)
    members = outcome.tables[CLUSTERS.name][["event_id", "type"]].merge(shapes, on="event_id")
    outcome.tables |= describe_types(members.merge(curves, on="event_id"))
    return outcome


def cluster(accepted: pd.DataFrame, icing: IcingSettings) -> Outcome:
    """The tables of `IcingTypes.evaluate`, with notes on what could not be fitted or fits badly."""
    members = in_order_of_shape(accepted)
    model = IcingTypes(**icing.model_dump(include=TYPE_KEYS))
    tables = model.fit(members).evaluate(members)

    notes = []
    unfitted = tables[LAYERS.name].query("events > 0 and not fitted")["layer"].unique()
    if len(unfitted) and icing.model != "paper":
        notes.append(
            trn(
                "There are too few events to fit clustering step {steps}, "
                "so the paper's published centroids were used there.",
                "There are too few events to fit clustering steps {steps}, "
                "so the paper's published centroids were used there.",
                len(unfitted),
                steps=", ".join(unfitted),
            )
        )
    fit = tables[TYPE_FIT.name].iloc[0]
    if members.empty:
        notes.append(tr("No event was accepted, so there is none to classify."))
    elif fit["verdict"] != "good":
        notes.append(fit["sentence"])
    return Outcome(tables, notes=notes)


def event_types(features: pd.DataFrame, icing: IcingSettings) -> pd.DataFrame:
    """The `event_id` and `type` of each row of `icing_features`, for the forecast to learn from.

    It keeps to the paper's method, so that trying out another cannot move a warning.
    """
    members = in_order_of_shape(features)
    model = IcingTypes("paper" if icing.model == "paper" else "fit")
    return members[["event_id"]].assign(type=model.fit_predict(members))


def type_changes(typed: pd.DataFrame, first_types: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """New rows of icing_first_types, and icing_type_changes, from each event's type and season."""
    unseen = typed.loc[~typed["event_id"].isin(first_types["event_id"]), ["event_id", "type"]]
    both = typed[["event_id", "type", "season"]].merge(first_types)
    changed = both[both["old_type"] != both["type"]]
    return {
        "icing_first_types": unseen.rename(columns={"type": "old_type"}),
        "icing_type_changes": changed.rename(columns={"type": "new_type"}),
    }
